import json
from pathlib import Path

import pyarrow.parquet
import pytest
from huggingface_hub import try_to_load_from_cache

import scrapix_scrapy
from scrapix_scrapy.cli import main
from tests.support.ai import error, vector_for
from tests.support.running import ask, config_for, crawl, path_of, save
from tests.support.site import html, prose, tree

MODEL = "Xenova/all-MiniLM-L6-v2"
TOPICS = {
    "/bread": "Mix flour, water and yeast, knead the dough, and bake the loaf in a hot oven.",
    "/cars": "Change the engine oil and check the brakes and tyres of your vehicle each year.",
    "/stars": "A telescope shows planets, galaxies and nebulae on a clear dark night. Code ZX81.",
    "/money": "Put a part of the salary in a pension fund, and pay off any loans early.",
}


@pytest.fixture
def model_folder():
    if not isinstance(path := try_to_load_from_cache(MODEL, "onnx/model.onnx"), str):
        pytest.skip("the embedding model is not downloaded: run `make model`")
    return Path(path).parents[1]


@pytest.fixture(params=["embedded", "meilisearch"])
def index_keys(request):
    return request.getfixturevalue("in_meilisearch") if request.param == "meilisearch" else {}


def exported(file, *options):
    output = file.with_name("export")
    assert main(["export", "-f", str(file), "--output", str(output), *options]) == 0
    if "parquet" in options:
        return pyarrow.parquet.read_table(output).to_pylist()
    return [json.loads(line) for line in output.read_text().splitlines()]


def test_a_query_finds_a_page_that_shares_no_word_with_it(site, model_folder, index_keys, tmp_path):
    site.pages = {path: html(f"Note {len(text)}", text=text) for path, text in TOPICS.items()}
    site.pages["/"] = html("Home", *TOPICS, text="Notes")
    model = str(model_folder) if index_keys else MODEL
    features = {"embeddings": {"model": model}, "chunks": {}}
    config = config_for(site, features=features, **index_keys)
    assert {len(each["_vectors"]["default"]) for each in crawl(config).documents} == {384}

    def found(query, *options):
        hits = ask("search", query, "-f", save(tmp_path, config), *options)["hits"]
        return [path_of(hit["url"]) for hit in hits]

    queries = {
        "automobile maintenance": "/cars",
        "sourdough recipe": "/bread",
        "astronomy": "/stars",
    }
    for query, path in queries.items():
        assert found(query) == []
        assert found(query, "--hybrid")[0] == path
    assert found("the way to save for retirement", "--hybrid")[0] == "/money"
    assert found("ZX81", "--hybrid")[0] == "/stars"
    assert found("astronomy", "--hybrid", "--offset", 1) == found("astronomy", "--hybrid")[1:]
    assert crawl(config, fresh=True).counts == {"unchanged": 5}


def test_chunks_share_a_call_and_only_changed_ones_are_sent_again(site, openai, tmp_path):
    def page(*seeds):
        return html("Home", text="".join(f"<h2>Part {n}</h2><p>{prose(n)}</p>" for n in seeds))

    site.pages["/"] = page(1, 2, 3)
    config = config_for(site, features={"embeddings": {"dimensions": 4}, "chunks": {}})
    crawl(config)
    site.pages["/"] = page(1, 4, 3)
    documents = crawl(config).documents
    assert [len(request["input"]) for request in openai.requests] == [3, 1]
    assert openai.requests[0]["model"] == "text-embedding-3-small"
    vectors = {each["uid"]: each["_vectors"]["default"] for each in documents}
    for each in documents:
        expected = vector_for(f"{each['title']}\n{each['content']}", 4)
        assert vectors[each["uid"]] == pytest.approx(expected, abs=1e-6)

    file = save(tmp_path, config)
    assert {row["id"]: row["embedding"] for row in exported(file, "--format", "rag")} == vectors
    for row in exported(file, "--format", "parquet"):
        assert row["embedding"] == pytest.approx(vectors[row["uid"]], abs=1e-6)
        assert "_vectors" not in row["extra"]
    (whole,) = exported(file, "--format", "rag", "--by", "page")
    assert sum(value**2 for value in whole["embedding"]) == pytest.approx(1, abs=1e-4)


def test_a_page_without_its_vector_is_indexed_and_gets_it_next_time(site, openai, index_keys):
    site.pages = tree(3)
    openai.fault = lambda request: error(400) if "Page 1" in request["input"][0] else None
    config = config_for(site, features={"embeddings": {}}, **index_keys)
    first = crawl(config)
    assert ["_vectors" in each for each in first.documents] == [True, False, True]
    assert first.report["/p1"]["reason"].startswith("indexed without _vectors (HTTP 400")
    openai.fault = lambda _: None
    assert all("_vectors" in each for each in crawl(config).documents)
    assert len(openai.requests) == 4


def test_a_text_over_the_token_limit_does_not_fail_its_batch(site, openai):
    sections = "".join(f"<h2>Part {n}</h2><p>{prose(n)}</p>" for n in range(3))
    site.pages["/"] = html("Home", text=sections)
    refusal = error(400, "This model's maximum context length is 8192 tokens")
    openai.fault = lambda request: refusal if prose(1) in "".join(request["input"]) else None
    crawled = crawl(config_for(site, features={"embeddings": {}, "chunks": {}}))
    lacking = [each["title"] for each in crawled.documents if "_vectors" not in each]
    assert (lacking, len(crawled.documents)) == (["Home - Part 1"], 3)
    assert "maximum context length" in crawled.report["/"]["reason"]


def test_a_model_that_cannot_be_had_is_named_before_the_crawl(site, model_folder, tmp_path):
    def refusal(**options):
        with pytest.raises(scrapix_scrapy.ConfigError) as raised:
            scrapix_scrapy.crawl(config_for(site, features={"embeddings": options}))
        return str(raised.value)

    assert "needs OPENAI_API_KEY" in refusal()
    assert "has no onnx/model.onnx" in refusal(model=str(tmp_path))
    assert "neither a folder nor" in refusal(model=str(tmp_path / "absent"))
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("no model")
    assert "cannot run" in refusal(model=str(tmp_path))
    assert "gives at most 384" in refusal(model=str(model_folder), dimensions=500)
    assert not site.hits


def test_hybrid_search_needs_the_model(site, tmp_path, capsys):
    site.pages = tree(1)
    crawl(config := config_for(site))
    assert main(["search", "x", "--hybrid", "-f", str(save(tmp_path, config))]) == 3
    assert "features.embeddings" in capsys.readouterr().err
