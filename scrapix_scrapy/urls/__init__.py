"""Pure functions on URLs: identity, scope, globs and rewriting."""
