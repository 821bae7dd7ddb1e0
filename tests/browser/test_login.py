from tests.sessions.members import Members
from tests.support.running import crawl
from tests.support.site import Reply, html, prose


def test_a_rendered_page_and_its_data_get_the_session(site):
    script = "fetch('/data').then(r => r.text()).then(t => document.body.innerText = t)"
    data = Reply(prose("private"), content_type="text/plain")
    members = Members(site, {"/": html("App") + f"<script>{script}</script>", "/data": data})
    (document,) = crawl(members.config(crawler_type="browser")).documents
    assert prose("private") in document["content"] and members.logins == 1
