"""The providers' differences, on stand-ins that give the replies which each is known to give."""

import asyncio
from contextlib import closing

import pytest

from scrapix_scrapy.ai import CallContext, CallFailedError, questions
from scrapix_scrapy.ai.cache import CACHE_TABLE, Cache, key_of
from scrapix_scrapy.ai.embedder import Embedder
from scrapix_scrapy.ai.models import Models
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import AiExtraction, AiSummary, Embeddings
from scrapix_scrapy.config.needs import require_embeddings, require_endpoint
from scrapix_scrapy.config.services import Ai
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from tests.support.ai import KEY, OpenAi, completion, error, json_reply, vector_for

KEYS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GOOGLE_GEMINI_API_KEY",
    "mistral": "MISTRAL_API_KEY",
}
SUMMARY = questions.summary(AiSummary(), "A page")


def variables_for(provider, server):
    return {"AI_PROVIDER": provider, "AI_API_BASE": server / "v1", KEYS[provider]: KEY}


def using(work, variables=None, cache=None):
    """Returns what the work gave, and the usage that it counted."""

    async def run():
        environment = Environment.read(variables) if variables else Environment.read()
        models, context = Models.without_job(Ai(), environment, cache), CallContext()
        try:
            return await work(models, context), context.counters
        finally:
            await models.close()

    return asyncio.run(run())


def ask(*asked, **options):
    async def in_turn(models, context):
        return [await models.ask(question, context) for question in asked]

    return using(in_turn, **options)


def embed(texts, variables=None, **options):
    def work(models, context):
        return Embedder(Embeddings(**options), models, None).of_documents(texts, context)

    return using(work, variables)[0]


@pytest.mark.parametrize(
    ("provider", "sent"),
    [
        ("openai", {"model": "gpt-6-luna", "reasoning_effort": "none"}),
        ("anthropic", {"model": "claude-haiku-5-5", "thinking": {"type": "disabled"}}),
        ("gemini", {"model": "gemini-3.5-flash-lite"}),
        ("mistral", {"model": "mistral-small-latest"}),
    ],
)
def test_each_provider_gets_its_own_key_and_default_model(openai, provider, sent):
    variables = dict.fromkeys(KEYS.values(), "of another") | variables_for(provider, openai)
    assert ask(SUMMARY, variables=variables)[0] == ["About A page"]
    assert openai.requests == [SUMMARY.request | sent | {"max_tokens": 300}]
    del variables[KEYS[provider]], variables["AI_API_BASE"]
    with pytest.raises(ConfigError, match=f"AI_PROVIDER={provider}, needs {KEYS[provider]}"):
        require_endpoint("ai", Environment.read(variables))


def test_which_provider_the_variables_choose():
    def chosen(**variables):
        provider = Environment.read(variables).ai
        return provider.base.split("/")[2], provider.key, provider.model

    anthropic = "api.anthropic.com", "a", "claude-haiku-5-5"
    own = {"OPENAI_API_BASE": "http://localhost:1/v1", "OPENAI_API_KEY": "o"}
    assert chosen(ANTHROPIC_API_KEY="a") == anthropic
    assert chosen(ANTHROPIC_API_KEY="a", AI_PROVIDER=" Anthropic", **own) == anthropic
    assert chosen(ANTHROPIC_API_KEY="a", **own) == ("localhost:1", "o", None)
    assert chosen(OPENAI_BASE_URL="https://api.openai.com/v1")[2] == "gpt-6-luna"
    with pytest.raises(ConfigError, match=r"AI_PROVIDER: .*'mistral'"):
        chosen(AI_PROVIDER="claude")
    with pytest.raises(ConfigError, match="AI_API_BASE: needs AI_PROVIDER"):
        chosen(AI_API_BASE="http://localhost:1/v1")


def test_a_new_default_keeps_the_answers_of_the_release_and_a_chosen_model_does_not(openai):
    cache, variables = SqliteStore(None).table("", CACHE_TABLE), variables_for("openai", openai)
    released = {"model": "gpt-4o-mini", "messages": SUMMARY.request["messages"]}
    cache.put_many({key_of(released, 300): b'"Paid for"'})
    assert ask(SUMMARY, variables=variables, cache=cache)[0] == ["Paid for"]

    named = questions.summary(AiSummary(model="gpt-4o-mini"), "Another page")
    ask(SUMMARY, named, variables=variables | {"AI_MODEL": "mine"}, cache=cache)
    ask(SUMMARY)
    assert [each["model"] for each in openai.requests] == ["mine", "gpt-4o-mini", "gpt-4o-mini"]


def test_vectors_come_from_the_configs_provider_whatever_answers_questions(openai):
    with OpenAi() as gemini:
        own = {"OPENAI_API_BASE": openai / "v1", "OPENAI_API_KEY": KEY, "AI_MODEL": "mine"}
        variables = variables_for("gemini", gemini) | own
        embed(["a"], variables)
        embed(["b"], variables, provider="gemini", model="theirs")
    assert [each["model"] for each in openai.requests] == ["text-embedding-3-small"]
    assert [each["model"] for each in gemini.requests] == ["theirs"]
    with pytest.raises(ConfigError, match="name one of gemini's models"):
        require_embeddings(Embeddings(provider="gemini"), Environment.read(variables))


@pytest.mark.parametrize("indexes", [(None, 1, 2), (2, 1, None), (None, None, None)])
def test_an_embedding_may_lack_its_index(openai, indexes):
    texts = ["a", "b", "c"]
    data = [
        {"embedding": vector_for(texts[(index or 0) if any(indexes) else at])}
        | ({"index": index} if index else {})
        for at, index in enumerate(indexes)
    ]
    openai.fault = lambda _: json_reply({"data": data})
    assert embed(texts) == {text: pytest.approx(vector_for(text), abs=1e-6) for text in texts}


def google(status, message, *details):
    return json_reply([{"error": {"code": status, "message": message, "details": details}}], status)


def google_quota(name):
    reply = google(429, "You exceeded your current quota", {"violations": [{"quotaId": name}]})
    reply.headers["retry-after-ms"] = "10"
    return reply


@pytest.mark.parametrize(
    ("reply", "exit_code", "words"),
    [
        (error(404, "It has been deprecated", "model_not_found"), 3, "gpt-4o-mini .* AI_MODEL"),
        (json_reply({"message": "Invalid model", "type": "invalid_model"}, 400), 3, "AI_MODEL"),
        (google(404, "It is no longer available"), 3, "no longer available .* AI_MODEL"),
        (google(400, "API key not valid. Please pass a valid API key."), 2, "refused the key"),
        (error(429, "You exceeded your current quota", "insufficient_quota"), 1, "is spent"),
        (error(400, "Your credit balance is too low to access the Anthropic API"), 1, "is spent"),
        (error(402, "Insufficient credits"), 1, "is spent: .* Insufficient credits"),
        (google_quota("GenerateRequestsPerDayPerProjectPerModel"), 1, "is spent"),
        (google_quota("GenerateRequestsPerMinutePerProjectPerModel"), None, "HTTP 429: You"),
    ],
)
def test_what_stops_a_job_and_what_fails_one_call(openai, reply, exit_code, words):
    openai.fault = lambda _: reply
    with pytest.raises(ScrapixError, match=words) as raised:
        ask(SUMMARY)
    stops = not isinstance(raised.value, CallFailedError)
    assert (raised.value.exit_code if stops else None) == exit_code


def test_a_parameter_that_the_server_refuses_is_not_sent_again(openai):
    refusals = {
        "response_format": "response_format.type: Input should be 'json_schema'",
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead.",
    }
    openai.fault = lambda request: next(
        (error(400, message) for name, message in refusals.items() if name in request), None
    )
    openai.answer = lambda _: '```json\n{"a": 1}\n```'
    asked = [questions.extraction(AiExtraction(prompt="All"), page) for page in "ab"]
    assert ask(*asked)[0] == [{"a": 1}] * 2
    assert [each.get("max_completion_tokens") for each in openai.requests] == [
        None,
        None,
        1000,
        1000,
    ]


@pytest.mark.parametrize(
    "first",
    [
        completion("Half", "length", completion_tokens_details={"reasoning_tokens": 290}),
        completion("Half", "length", completion_tokens=10),
        completion(None, "length"),
        completion("<think>So the page", "length"),
    ],
)
def test_a_model_that_reasons_gets_room_for_that(openai, first):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Whole"}]
    answers = [completion("<think>Well</think>\nWhole"), completion(parts)]
    openai.answer = lambda request: first if request["max_tokens"] == 300 else answers.pop()
    answered, usage = ask(SUMMARY, questions.summary(AiSummary(), "Another page"))
    assert answered == ["Whole", "Whole"]
    assert [each["max_tokens"] for each in openai.requests] == [300, 4396, 4396]
    assert (usage["ai_calls"], usage["ai_completion_tokens"]) == (3, 900)


@pytest.mark.parametrize("reason", ["length", "model_length"])
def test_a_reply_that_was_cut_off_is_neither_given_nor_kept(openai, reason):
    cache = SqliteStore(None).table("", CACHE_TABLE)
    openai.answer = lambda _: completion("The page is ab", reason)
    with pytest.raises(CallFailedError, match="cut off: raise max_tokens"):
        ask(SUMMARY, cache=cache)
    assert (len(openai.requests), list(cache.scan())) == (1, [])


@pytest.mark.parametrize(
    "page", ["a few short words " * 1300, "这是一个很长的页面" * 1300], ids=len
)
def test_an_answer_to_a_prompt_that_the_server_truncated_is_refused(openai, page):
    question = questions.summary(AiSummary(), page)
    openai.answer = lambda _: completion("Made up", prompt_tokens=2050)
    with pytest.raises(CallFailedError, match=r"read only 2,050 tokens.*OLLAMA_CONTEXT_LENGTH"):
        ask(question)
    openai.answer = lambda _: completion("Read", prompt_tokens=5300)
    assert ask(question)[0] == ["Read"]


def test_the_cache_stays_within_its_limit_even_if_it_began_over_it(back_end):
    async def fill(table):
        cache = Cache(table, asyncio.to_thread, 0.25)
        for start in range(0, 1000, 20):
            await cache.put_many({key_of(n): bytes(992) for n in range(start, start + 20)})
            yield sum(map(len, table.scan()))

    async def counts(table):
        return [count async for count in fill(table)]

    with closing(State.open(Environment.read())) as state:
        table = state.store.table("site", CACHE_TABLE)
        table.put_many({key_of("released", n): bytes(992) for n in range(600)})
        held = asyncio.run(counts(table))
    # It has room for 256 of them, besides the key that holds its size.
    assert held[:12] == list(range(621, 861, 20))
    assert all(128 < count <= 257 for count in held[12:])
