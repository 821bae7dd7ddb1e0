import pytest

from scrapix_scrapy.content.changes import Sketch, TextChange, near_groups
from tests.support.site import prose

OLD = prose("old", 200)


def sketch(text, path="/"):
    return TextChange.between("", text, f"https://example.com{path}").sketch


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (OLD + " and one more thing", "small"),
        (f"{prose('banner', 300)} {OLD}", "small"),
        (prose("old", 20), ""),
        (prose("new", 200), "unrelated"),
        ("We will be back soon", "unrelated notice"),
    ],
)
def test_kinds_of_change(new, expected):
    change = TextChange.between(OLD, new, "https://example.com/")
    kinds = [name for name in ("small", "unrelated", "notice") if getattr(change, f"is_{name}")]
    assert kinds == expected.split()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Blocked. Ray 8f3a9c1d2e, 10:02:11", "Blocked. Ray c01dbeef77aa, 10:02:59"),
        ("Sign in to see /guide/first-steps", "Sign in to see /café/menu du jour"),
        ("No page is called First Steps", "No page is called menu du jour"),
        ("Go to https://sso.test/?to=%2Fguide", "Go to https://sso.test/?to=%2Fcaf%C3%A9"),
        ("系统维护中，请求编号a81f09c2，请稍后再试", "系统维护中，请求编号77b3e0d1，请稍后再试"),  # noqa: RUF001
        ("Your request was refused: QwErTyUi", "Your request was refused: ZxCvBnMk"),
    ],
)
def test_ids_and_the_own_path_are_set_aside(one, other):
    first = sketch(one, "/guide/first-steps")
    assert first.is_near(sketch(other, "/caf%C3%A9/menu%20du%20jour"))
    assert not first.is_near(sketch("Another short text, on something else"))


def test_long_texts_are_grouped_with_their_own_kind_only():
    walls = [sketch(f"{prose('wall', 900)} {prose(n, 10)}") for n in range(20)]
    others = [sketch(f"{prose('wall', 300)} {prose(n, 600)}") for n in range(50)]
    firsts = near_groups([*walls, *others, Sketch()])
    assert len({firsts[each] for each in walls}) == 1
    assert len(set(firsts.values())) == 52
