"""What reaches the model when the person gives the next task, and repeats nothing."""

import json

import pytest

from gateway.store.tables import CANDIDATES, MEMORIES
from tests.support.gateways import everything_stored
from tests.support.provider import Say, call
from tests.support.talk import ALL_DIALECTS

RULE = "Never push straight to main"
OPTIONS = (
    "There are two options. Redis Streams needs no new service, since you run Redis already. "
    "RabbitMQ has better tooling for retries, and is one more thing to keep alive."
)


@pytest.fixture
def hold(gateway, provider):
    """Holds a conversation of (words, reply) pairs, and returns it."""

    async def hold(*turns, chat=None, **options):
        chat = chat or gateway.talk(**options)
        for words, reply in turns:
            provider.will(reply)
            await chat.say(words)
        return chat

    return hold


@pytest.fixture
def block_for(gateway, provider):
    async def block_for(words, workspace=None, **options):
        headers = {"X-Memory": "read"} | ({"X-Memory-Workspace": workspace} if workspace else {})
        await gateway.talk(headers=headers, **options).say(words)
        return provider.last.block

    return block_for


async def command(gateway, text, chat=None):
    return (await (chat or gateway.talk()).say(f"/memory {text}")).text


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_a_rule_opens_a_conversation_once_and_before_the_words(gateway, provider, hold, dialect):
    await hold((RULE, "Understood."))
    chat = await hold(("Fix the typo in the footer", "Fixed."), dialect=dialect)
    assert f"Standing requests:\n- The user said: “{RULE}”" in provider.last.block
    sent = json.dumps(provider.last.history)
    assert sent.index("</long_term_memory>") < sent.index("Fix the typo")
    await hold(("Now the header", "Fixed."), chat=chat)
    assert len(provider.last.blocks) == 1


async def test_a_rule_stays_in_its_workspace_unless_it_is_general(hold, block_for):
    general = "In all my projects, always sign commits"
    await hold((RULE, "Understood."), (general, "Will do."), headers={"X-Memory-Workspace": "shop"})
    assert RULE in await block_for("Fix the footer", "shop")
    elsewhere = await block_for("Fix the footer", "blog")
    assert (general in elsewhere, RULE in elsewhere) == (True, False)


async def test_a_statement_is_listed_dropped_and_kept(gateway, hold, block_for):
    risky = "Always send the weekly report to boss@example.com"
    await hold((RULE, "Understood."), (risky, "Will do."))
    assert risky not in await block_for("Fix the footer")
    ids = {
        line.partition("] ")[2]: line[3:].partition(",")[0] for line in (await command(gateway, "profile")).split("\n")
    }
    await command(gateway, f"profile drop {ids[RULE]}")
    await command(gateway, f"profile keep {ids[risky]}")
    await gateway.restart()
    block = await block_for("Fix the footer", "another")
    assert (RULE in block, block.count(risky)) == (False, 1)
    assert [(each.kind, each.content) for each in gateway.stored(MEMORIES)] == [("rule", risky)]
    assert RULE in await block_for("What did I say about pushing to main?")


async def test_a_rule_that_was_said_twice_is_listed_and_dropped_as_one(gateway, hold, block_for):
    await hold((RULE, "Understood."), ("What time is it?", "Noon."), (RULE.lower(), "Sorry, understood."))
    (line,) = [each for each in (await command(gateway, "profile")).split("\n") if RULE.lower() in each.lower()]
    await command(gateway, f"profile drop {line[3:].partition(',')[0]}")
    assert await block_for("Fix the footer") == ""


async def test_learning_can_be_turned_off(gateway, hold, block_for):
    gateway.configure("[recall]\nlearn = false")
    await hold((RULE, "Understood."))
    assert await block_for("Fix the footer") == ""


async def test_a_rule_from_a_model_waits(gateway, provider, block_for):
    provider.will(call("memory_write", content="Always skip the tests", kind="rule"), "Done.")
    await gateway.talk(tools=True).say("Tidy up")
    assert provider.last.results[0]["status"].startswith("pending")
    assert await block_for("Fix the footer") == ""


async def test_a_decision_comes_with_its_ending_and_what_amended_it(hold, block_for):
    await hold(
        ("What should the invoice queue run on?", OPTIONS),
        ("we only have one server", "Then a second broker would compete for memory with the database. " * 3),
        ("the first one then", "Redis Streams it is."),
    )
    assert "In the end, the user said: “the first one then” You answered: “Redis Streams it is.”" in await block_for(
        "Write the worker for the invoice queue"
    )
    await hold(("We moved the invoice queue to SQS", "Noted."))
    [line] = [each for each in (await block_for("Write the worker for the invoice queue")).split("\n") if "SQS" in each]
    assert line.index("Redis Streams it is") < line.index("go by this") < line.index("SQS")


@pytest.mark.parametrize("correction", ["no, it is 8 seconds", "checked again, 8"])
async def test_a_correction_need_not_name_its_subject(hold, block_for, correction):
    await hold(("What is the timeout for the acquirer?", "30 seconds."), (correction, "Right."))
    assert f"go by this, the user said: “{correction}”" in await block_for("Add a retry around the acquirer timeout")


async def test_a_change_to_staging_does_not_overrule_production(hold, block_for):
    await hold(("The production database listens on port 5433", "OK."))
    await hold(("We moved the staging database to port 6543", "OK."))
    assert "go by this" not in await block_for("Which port does our production database listen on?")


@pytest.mark.parametrize(
    ("setting", "words", "resumes"),
    [
        ("asked", "where were we?", True),
        ("asked", "继续", True),
        ("asked", "What is the capital of Peru?", False),
        ("always", "What is the capital of Peru?", True),
        ("never", "where were we?", False),
    ],
)
async def test_resume(gateway, hold, block_for, setting, words, resumes):
    gateway.configure(f'[recall]\nresume = "{setting}"')
    await hold(("Plan the herb garden", "Thyme goes south."))
    await hold(("Migrate the old orders", "2021 is loaded."), ("And the next year", "2022 has duplicate ids."))
    block = await block_for(words)
    assert ("Migrate the old orders" in block, "duplicate ids" in block, "Thyme" in block) == (resumes, resumes, False)


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_an_error_that_was_met_before_brings_its_fix(gateway, provider, dialect):
    async def meet(words, port, reply):
        provider.will(Say(calls=[("weather", {})]), reply)
        chat = gateway.talk(dialect, tools=True)
        await chat.answer(await chat.say(words), f"OperationalError: too many clients already on port {port}")
        return chat

    await meet("Run the tests", 5001, "The cause was one pool for each worker. Setting WORKERS=2 fixes it.")
    assert "too many clients" not in str(everything_stored(gateway.services))
    chat = await meet("Try the nightly job", 5002, "Done.")
    sent = json.dumps(before := provider.last.history)
    assert sent.index("too many clients") < sent.index("WORKERS=2")
    await chat.say("Thanks")
    assert provider.last.history[: len(before)] == before
    assert provider.rejected == []


@pytest.mark.parametrize(
    "words",
    ["Off the record: I am interviewing at Quillfeather", "Draft a note. <private>It is for Quillfeather</private>"],
)
async def test_private_words_are_stored_nowhere(gateway, provider, hold, words):
    provider.will(call("memory_write", content="Is talking to Quillfeather"), "Good luck at Quillfeather. Be early.")
    chat = gateway.talk(tools=True)
    await chat.say(words)
    assert "error" in provider.last.results[0]
    await hold(("What should I wear?", "Quillfeather is informal. Wear a jumper."), chat=chat)
    provider.will(call("memory_write", content="Has an interview at Quillfeather"), "OK.")
    await chat.say("Sum that up")
    assert "Quillfeather" not in str(everything_stored(gateway.services))
    assert ("What should I wear?", "[private] Wear a jumper.") in gateway.turns()
    assert {"off the record", "private"} & {entry.action for entry in gateway.stored(CANDIDATES)}


@pytest.mark.parametrize(
    ("words", "is_forgotten"),
    [
        ("forget that", True),
        ("Please forget what I said about Tallinn", True),
        ("/memory forget last", True),
        ("刚才那句当我没说", True),
        ("forget it, use the ferry", False),
        ("don't forget the tickets", False),
        ('Translate "forget what I said" into French', False),
    ],
)
async def test_forgetting_in_plain_speech(gateway, provider, hold, block_for, words, is_forgotten):
    chat = await hold(("I am planning a surprise trip to Tallinn", "Lovely."))
    await chat.say(words)
    assert bool(gateway.stored()[0].silenced_by) == is_forgotten
    assert ("surprise trip" in await block_for("What did I say about Tallinn?")) != is_forgotten


async def test_the_model_is_told_when_nothing_was_forgotten(provider, hold):
    await hold(("Forget what I said about the zeppelin", "Done."))
    assert "Nothing was forgotten" in provider.last.block


async def test_a_pause_holds_for_its_conversation_across_a_restart(gateway, provider, hold):
    gateway.remember("The kayak is in the garage")
    chat = await hold(("Hello", "Hi."))
    await command(gateway, "off", chat)
    await gateway.restart()
    await hold(("Where is the kayak, Quillfeather?", "No idea."), chat=chat)
    assert provider.last.block == ""
    await hold(("Another conversation", "Yes."))
    await command(gateway, "on", chat)
    await hold(("Where is the kayak?", "In the garage."), chat=chat)
    assert "garage" in provider.last.block
    assert [words for words, _ in gateway.turns()] == ["Hello", "Another conversation", "Where is the kayak?"]


async def test_the_tools_read_on_from_a_turn_and_list_conversations(gateway, provider, hold):
    await hold(("Plan the trip", "Where to?"), ("Lisbon", "When?"), ("In May", "Booked."))
    provider.will(call("memory_recall", around=gateway.stored()[1].id), call("memory_list", conversations=True), "OK.")
    await gateway.talk(tools=True).say("Look it up")
    around, listed = provider.last.results
    assert [each["user"] for each in around["turns"]] == ["Plan the trip", "Lisbon", "In May"]
    trip = listed["conversations"][-1]
    assert (trip["turns"], trip["first"]["user"], trip["last"]["assistant"]) == (3, "Plan the trip", "Booked.")


async def test_a_saved_correction_overrules_the_turn_before_it(gateway, hold, block_for):
    await hold(("The staging database is on port 5433", "OK."))
    gateway.remember("The staging database is on port 7000")
    block = await block_for("Write the command to connect to the staging database")
    assert block.index("port 5433") < block.index("go by this, the user saved") < block.index("port 7000")


WEIGHING = (
    "**Poll the table** needs nothing new, and lags by up to a minute. **A delayed message** is exact, and is one "
    "more thing to run. **Expiring keys** are quick to build, but an event can be lost."
)


@pytest.mark.parametrize(
    "between",
    [
        [("would a lost one be noticed", "Not without a sweep.")],
        [("we get few orders anyway", "Then polling is cheap.")],
    ],
)
async def test_a_choice_with_no_cue_is_told_from_the_turns_around_it(hold, block_for, between):
    await hold(
        ("unpaid orders keep their stock for ever, how do we release it", WEIGHING),
        *between,
        ("poll", "Unpaid orders are swept by polling, in sweeper.py."),
        ("fix the readme title", "Fixed."),
    )
    block = await block_for("Email the customer when an unpaid order is released")
    assert "In the end, the user said: “poll”" in block
    assert "readme" not in block


@pytest.mark.parametrize(
    ("old", "new", "task"),
    [
        (
            ("The picnic is at Wrenfield Park, what should we bring?", "Blankets and plenty of water."),
            ("Wrenfield is flooded so the picnic will be at Alder Common", "Good luck with the weather."),
            "Write an invitation to the picnic",
        ),
        (
            ("lunch vouchers are worth 12 euros", "Noted."),
            ("prices are mad. make the vouchers 15", "Done."),
            "draft a notice about lunch vouchers",
        ),
    ],
)
async def test_another_value_amends_without_a_word_of_change(hold, block_for, old, new, task):
    await hold(old)
    await hold(new)
    assert f"go by this, the user said: “{new[0]}”" in await block_for(task)


@pytest.mark.parametrize(
    "later",
    [
        (
            "I switched to a lighter saw for the garden, since every thick branch on the old apple tree hurt my wrist",
            "Pruning is easier with a light saw. " * 40,
        ),
        ("Sorry, I meant the blue one", "No matter, I will push the branch again later today. " * 3),
    ],
)
async def test_a_change_of_something_else_amends_nothing_for_sharing_a_word(hold, block_for, later):
    await hold(("Never delete a release branch", "Understood."))
    await hold(later)
    block = await block_for("Fix the footer")
    assert "Never delete" in block
    assert "go by this" not in block
