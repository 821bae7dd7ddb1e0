from tests.sessions.members import PASSWORD, USER, Members
from tests.support.site import tree


def test_no_reply_holds_a_field_or_the_session(embedded, site):
    members = Members(site, tree(3))
    status = embedded.post("/crawl/sync", members.config())
    assert status["pages_indexed"] == 3
    job = status["job_id"]
    paths = ("/jobs", *(f"/job/{job}/{part}" for part in ("status", "report", "results", "events")))
    replies = [embedded.request("GET", path) for path in paths]
    assert [reply.status_code for reply in replies] == [200] * len(paths)
    shown = "".join(reply.text for reply in replies)
    assert not [secret for secret in (USER, PASSWORD[-6:], *members.sessions) if secret in shown]


def test_the_form_is_under_the_address_guard(embedded, site, private_site):
    config = Members(site, tree(1)).config()
    config["auth"]["form"]["url"] = private_site / "/"
    assert "not a public address" in embedded.request("POST", "/crawl/sync", config).text
    assert not private_site.hits
