import base64
import io

import pytest
from PIL import Image

import scrapix_scrapy
from tests.support.ai import error, said
from tests.support.files import SAMPLES, sample, serve
from tests.support.running import Crawled, ask, config_for, crawl, save
from tests.support.servers import find_program

FEATURES = {"pdf": {}, "ocr": {"mode": "auto"}, "block_split": {}}


@pytest.fixture
def config(site):
    serve(site, {"/scan.pdf": sample("scanned.pdf")})
    return config_for(site, "/scan.pdf", features=FEATURES)


@pytest.fixture
def vision(openai, monkeypatch):
    monkeypatch.setenv("OCR_BACKEND", "vision")
    openai.answer = lambda _: "```markdown\nA **nightjar** at dusk\n```"
    return openai


def text_by_page(crawled):
    return {each["page_number"]: each["content"] for each in crawled.documents}


def test_tesseract_reads_the_scanned_page_among_text_pages(config, tmp_path, monkeypatch):
    find_program("tesseract")
    monkeypatch.setenv("OCR_BACKEND", "off")
    assert text_by_page(crawl(config)).keys() == {1, 3}
    monkeypatch.delenv("OCR_BACKEND")
    assert "pages_partial" not in crawl(config).status
    for word, page in {"moorhen": 1, "nightjar": 2, "osprey": 3}.items():
        (hit,) = ask("search", word, "-f", save(tmp_path, config))["hits"]
        assert hit["page_number"] == page


def test_parse_reads_scans_on_request(capsys):
    find_program("tesseract")
    assert "nightjar" not in ask("parse", SAMPLES / "scanned.pdf")["markdown"]
    assert "without page 2 (scanned: --ocr" in capsys.readouterr().err
    markdown = ask("parse", SAMPLES / "scanned.pdf", "--ocr")["markdown"]
    assert "\n\nThe nightjar was heard on four evenings in June." in markdown


def test_a_vision_model_sees_only_the_scanned_page_and_only_once(config, vision):
    crawled = crawl(config)
    assert text_by_page(crawled)[2] == "A nightjar at dusk"
    assert crawled.status["ai"]["total_tokens"] == vision.tokens
    crawl(config, fresh=True)
    (request,) = vision.requests
    kind, _, data = said(request)[1]["image_url"]["url"].partition(",")
    assert kind == "data:image/png;base64"
    assert max(Image.open(io.BytesIO(base64.b64decode(data))).size) in (2000, 2001)


def test_failed_ocr_is_tried_again_and_never_costs_a_known_page(config, vision):
    vision.fault = lambda _: error(400, "No pictures today")
    crawled = Crawled(config)
    assert crawled.error == "every AI call for features.ocr failed: HTTP 400: No pictures today"
    assert text_by_page(crawled).keys() == {1, 3}
    assert crawled.report["/scan.pdf"]["reason"] == (
        "indexed without page 2 (OCR failed: HTTP 400: No pictures today)"
    )
    vision.fault = lambda _: None
    whole = crawl(config)
    assert 2 in text_by_page(whole)

    vision.fault = lambda _: error(400)
    failed = Crawled(config | {"features": FEATURES | {"ocr": {"model": "another"}}})
    assert failed.counts == {"failed": 1}
    assert failed.documents == whole.documents


@pytest.mark.parametrize(
    ("features", "variables", "cure"),
    [
        (FEATURES, {"PATH": ""}, "apt install tesseract-ocr`"),
        (FEATURES, {"OCR_BACKEND": "vision"}, "needs OPENAI_API_KEY"),
        (FEATURES, {"OCR_BACKEND": "magic"}, "OCR_BACKEND: "),
        (FEATURES | {"ocr": {"languages": ["xx_yy"]}}, {}, "tesseract-ocr"),
        ({"ocr": {}}, {}, "turn features.pdf on"),
    ],
)
def test_what_is_missing_is_named_before_the_crawl(site, monkeypatch, features, variables, cure):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(scrapix_scrapy.ConfigError, match=cure):
        scrapix_scrapy.crawl(config_for(site, features=features))
    assert not site.hits
