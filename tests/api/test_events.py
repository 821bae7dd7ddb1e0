import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.running import config_for, wait_until
from tests.support.site import tree


def events_of(lines):
    fields = [line.split(": ", 1)[1] for line in lines if line.startswith(("id:", "data:"))]
    return list(zip(map(int, fields[::2]), map(json.loads, fields[1::2]), strict=True))


def socket_to(api, path, key=None):
    url = api.url.replace("http", "ws") + path
    return connect(url, additional_headers={"X-API-Key": key or api.key}, proxy=None)


def ask(socket, **message):
    socket.send(json.dumps(message))
    return json.loads(socket.recv(30))


def until_the_end(socket):
    messages = [json.loads(socket.recv(60))]
    while messages[-1]["event"]["type"] != "job_completed":
        messages.append(json.loads(socket.recv(60)))
    return messages


def test_a_reader_that_comes_back_misses_nothing(api, crawled):
    path = f"/job/{crawled['job_id']}/events"
    reply = api.request("GET", f"{path}?api_key={api.key}", headers={})
    events = events_of(reply.text.splitlines())
    assert reply.headers["Content-Type"].startswith("text/event-stream")
    assert [number for number, _ in events] == list(range(1, len(events) + 1))
    assert (events[0][1]["type"], events[-1][1]["type"]) == ("job_started", "job_completed")
    kinds = {event["type"] for _, event in events}
    assert kinds >= {"page_crawled", "page_failed", "page_skipped", "document_indexed"}

    def again(last):
        return api.request("GET", path, headers={"X-API-Key": api.key, "Last-Event-ID": str(last)})

    assert events_of(again(3).text.splitlines()) == events[3:]
    assert again(len(events)).status_code == 204


def test_events_come_live_and_a_stalled_reader_holds_nothing_up(api, site, gate):
    site.pages = tree(30) | {"/": gate.before(tree(30)["/"])}
    job = api.post("/crawl", config_for(site))["job_id"]
    wait_until(lambda: site.asked)
    with (
        api.request("GET", f"/job/{job}/events", stream=True) as stalled,
        socket_to(api, f"/ws/job/{job}") as for_job,
        socket_to(getattr(api, "twin", api), "/ws") as for_all,
        socket_to(api, "/ws") as left,
    ):
        opening = json.loads(for_job.recv(30))
        assert (opening["type"], opening["status"]["status"]) == ("status", "running")
        for socket in (for_all, left):
            assert ask(socket, type="subscribe", job_id=job) == {
                "type": "subscribed",
                "job_id": job,
            }
        assert ask(left, type="unsubscribe", job_id=job) == {"type": "unsubscribed", "job_id": job}
        gate.set()
        messages = until_the_end(for_job)
        assert messages == until_the_end(for_all)
        assert sum(each["event"]["type"] == "document_indexed" for each in messages) == 30
        assert ask(left, type="ping")["type"] == "pong"
        events = events_of(stalled.text.splitlines())
        assert events[-len(messages) :] == [(each["id"], each["event"]) for each in messages]


def test_a_socket_answers_each_message(api, crawled):
    job = crawled["job_id"]
    with socket_to(api, "/ws") as socket:
        assert ask(socket, type="ping")["timestamp"] > 10**12
        assert ask(socket, type="get_status", job_id=job)["status"]["status"] == "completed"
        assert ask(socket, type="subscribe", job_id="none")["code"] == "not_found"
        assert ask(socket, type="dance")["code"] == "bad_request"
        socket.send(b"\xff")
        assert json.loads(socket.recv(30))["type"] == "error"
        assert ask(socket, type="subscribe", job_id=job, after=0)["type"] == "subscribed"
        assert until_the_end(socket)[0]["event"]["type"] == "job_started"
    with socket_to(api, "/ws/job/none") as socket:
        assert json.loads(socket.recv(30))["code"] == "not_found"
        with pytest.raises(ConnectionClosed):
            socket.recv(30)


@pytest.mark.parametrize("path", ["/ws", "/ws/job/any"])
def test_a_socket_needs_the_key(api, path):
    with pytest.raises(InvalidStatus, match="401"), socket_to(api, path, "wrong"):
        pass
    with socket_to(api, f"{path}?api_key={api.key}", "wrong") as socket:
        assert socket.response.status_code == 101
