// Waiting, and dropping answers that come too late.

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function debounced(work, ms = 120) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, ms);
  };
}

/** Gives a function that aborts its last signal, and returns a new one. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
