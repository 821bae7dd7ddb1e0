"""A stand-in for OpenAI on loopback: chat completions and embeddings, as its API reference has."""

import hashlib
import json
import threading
import time

from tests.support.site import Reply, Site

KEY = "sk-a-key-for-tests"


def json_reply(body, status=200, **headers):
    return Reply(json.dumps(body), status, headers, "application/json")


def error(status, message="It went wrong", code=None):
    body = {"error": {"message": message, "type": "api_error", "param": None, "code": code}}
    return json_reply(body, status, **{"retry-after-ms": "10"})


def completion(content, finish_reason="stop", prompt_tokens=20, **usage):
    """A reply that cost 300 tokens besides the prompt's."""
    counts = {"prompt_tokens": prompt_tokens, "completion_tokens": 300}
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    total = {"total_tokens": prompt_tokens + 300}
    return json_reply({"choices": [choice], "usage": counts | total | usage})


def said(request):
    """The user's message."""
    return request["messages"][-1]["content"]


def vector_for(text, dimensions=8):
    return [(byte - 128) / 128 for byte in hashlib.sha256(text.encode()).digest()[:dimensions]]


class OpenAi(Site):
    """`answer` makes a chat request's text, or a whole Reply. `fault` may replace any reply."""

    def __init__(self):
        routes = {"/v1/chat/completions": self._chat, "/v1/embeddings": self._embeddings}
        super().__init__(
            {path: self._guarded(route) for path, route in routes.items()}, etags=False
        )
        self.fallback = error(404, "Unknown request URL", "unknown_url")
        self.answer = lambda request: f"About {said(request).splitlines()[0]}"
        self.fault = lambda request: None
        self.requests, self.tokens, self.wait = [], 0, 0
        self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()

    def _guarded(self, route):
        def guarded(hit):
            if (given := hit.headers["Authorization"]) != f"Bearer {KEY}":
                return error(401, f"Incorrect API key provided: {given}", "invalid_api_key")
            request = json.loads(hit.body)
            with self._lock:
                self.requests.append(request)
                self._at_once += 1
                self.most_at_once = max(self.most_at_once, self._at_once)
            time.sleep(self.wait)
            with self._lock:
                self._at_once -= 1
                return self.fault(request) or route(request)

        return guarded

    def _usage(self, prompt, completion=0):
        self.tokens += prompt + completion
        return {"prompt_tokens": prompt, "total_tokens": prompt + completion}

    def _chat(self, request):
        text = self.answer(request)
        if isinstance(text, Reply):
            return text
        form = request.get("response_format", {}).get("type")
        if form == "json_object" and "json" not in json.dumps(request["messages"]).lower():
            return error(400, "'messages' must contain the word 'json' in some form")
        message = {"role": "assistant", "content": text, "refusal": None}
        prompt, written = min(len(str(request["messages"])) // 4, 1000), len(text) // 4
        return json_reply(
            {
                "id": "chatcmpl-1",
                "object": "chat.completion",
                "created": 1,
                "model": request["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": self._usage(prompt, written) | {"completion_tokens": written},
            }
        )

    def _embeddings(self, request):
        texts, size = request["input"], request.get("dimensions", 8)
        if not all(texts):
            return error(400, "'$.input' is invalid")
        data = [
            {"object": "embedding", "index": index, "embedding": vector_for(text, size)}
            for index, text in enumerate(texts)
        ]
        usage = self._usage(len("".join(texts)) // 4)
        # It is `index` that pairs a vector with its text, and not the order.
        body = {"object": "list", "data": data[::-1], "model": request["model"], "usage": usage}
        return json_reply(body)
