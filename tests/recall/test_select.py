import pytest

from gateway.core.records import View
from gateway.recall.text.terms import digest_of

CAT = "My cat is called Pepper"
CAT_QUESTION = "What is my cat's name?"
CODE = "def total(rows):\n    return sum(row.price for row in rows)\n" * 200
PROSE = "The committee met at noon and reviewed the harbour budget. Nobody objected to the plan. " * 140


def test_one_short_turn_is_found_and_explained(library):
    turn = library.turn(CAT)
    (item,) = library.pick(CAT_QUESTION).items
    assert (item.record.id, item.side, item.text, item.words) == (turn, "words", CAT, ("cat",))
    assert item.reason == "shares words"


def test_the_persons_statement_beats_its_echo(library):
    library.turn(CAT, "Pepper is a lovely name for a cat!")
    assert library.texts(CAT_QUESTION)[0] == CAT


def test_the_assistant_comes_first_when_asked_what_it_said(library):
    library.turn("I need a novel for the train", "For the train, a novel like Middlemarch lasts well.")
    assert library.pick("Which novel did you recommend for the train?").items[0].side == "reply"


@pytest.mark.parametrize(
    "text", ["ok", "continue", "Great, thanks!", "Good morning!", "继续", "", "Write a function that sorts a list"]
)
def test_idle_and_unrelated_requests_recall_nothing(library, text):
    library.turn("ok, continue", "Great, I will continue. 好的，继续。")
    library.turn("I write a diary", "Good habit for the morning.")
    assert library.ids(text, previous="I write a diary") == []


def test_a_larger_store_needs_more_evidence(library):
    turn = library.turn("The kettle is by the window")
    assert library.ids("Open a window") == [turn]
    for number in range(300):
        library.turn(f"Parcel {number} holds nails, bolts, hinges, rope and glue")
    picked = library.pick("Open a window")
    assert picked.items == ()
    assert [(miss.id, miss.reason.split(":")[0]) for miss in picked.passed_over] == [(turn, "could be chance")]
    assert library.ids("What did I put by the window?") == [turn]


def test_turns_that_the_gate_refuses_do_not_hide_a_memory(library):
    filler = " ".join(f"item{number}" for number in range(300))
    for number in range(30):
        library.turn("List some things", f"{number} noodles {filler} lime {filler} tofu")
    for number in range(200):
        library.turn(f"Parcel {number} {filler}", f"Label {number} {filler}")
    memory = library.memory("I hate tofu")
    assert library.ids("Noodles with lime and tofu") == [memory]


def test_a_deliberate_search_takes_any_shared_word_and_the_same_text(library):
    work = library.memory("I work late")
    motto = library.memory("To be or not to be", tags=("motto",))
    turn = library.turn(CAT)
    assert library.ids("work schedule spreadsheet") == []
    assert library.ids("work schedule spreadsheet", explicit=True) == [work]
    assert library.ids("To be or not to be", explicit=True) == [motto]
    assert library.ids(CAT, explicit=True) == [turn]


@pytest.mark.parametrize("paste", [CODE, PROSE, PROSE * 400], ids=["code", "prose", "huge"])
def test_a_question_is_found_on_either_side_of_a_paste(library, paste):
    turn = library.turn(CAT)
    library.turn("What is a fair price?", "The budget decides that.")
    assert library.ids(f"{paste}\n\n{CAT_QUESTION}") == [turn]
    assert library.ids(f"{CAT_QUESTION}\n\n{paste}") == [turn]
    assert library.ids(paste) == []


def test_a_follow_up_borrows_its_subject(library):
    anna = library.memory("Anna's birthday is on 4 May")
    library.memory("Tom's birthday is on 9 June", days_ago=1)
    library.memory("Anna plays the oboe")
    picked = library.pick("and her birthday?", previous="Where does Anna live?")
    assert picked.items[0].record.id == anna
    assert "Anna plays the oboe" not in [item.text for item in picked.items]


def test_an_answer_is_found_by_its_question(library):
    library.turn("Which port does the metrics exporter use?", "9464.")
    library.turn("Help me plan meals", "Any food allergies?", sessions=("meals",))
    library.turn("Shellfish.", "Noted.", sessions=("meals",))
    assert "9464." in library.quoted("Remind me of the exporter port")
    assert "Shellfish." in library.texts("What are my food allergies?")


def test_what_the_person_said_next_comes_with_a_match(library):
    story = ["I had a quarrel at the office", "Dana took the credit for a whole month of reports", "Thanks"]
    for words in story:
        library.turn(words, "I see.", sessions=("chat",))
    assert library.texts("Why did I have a quarrel?") == story[:2]


def test_a_named_speaker_comes_first(library):
    library.turn("I adopted a beagle, Ravi", "I adopted a parrot", speaker="Nora", reply_speaker="Ravi")
    assert library.texts("What did Ravi adopt?")[0] == "I adopted a parrot"
    assert library.texts("What did Nora adopt?")[0] == "I adopted a beagle, Ravi"


def test_a_retry_gets_the_same_result(library):
    library.turn(CAT, "Noted")
    first = library.pick(CAT_QUESTION)
    library.turn(CAT_QUESTION, "Your cat's name is Pepper.", days_ago=0)
    assert first.items
    assert library.pick(CAT_QUESTION, now=library.now + 3600) == first


def test_a_reworded_copy_of_the_question_is_not_recalled(library):
    library.turn("what's my cat's name??")
    library.turn(CAT)
    assert library.texts(CAT_QUESTION) == [CAT]


def test_what_the_conversation_holds_is_not_recalled(library):
    turn = library.turn(CAT, "A fine cat")
    assert library.texts(CAT_QUESTION, held={digest_of(CAT)}) == ["A fine cat"]
    assert library.texts(CAT_QUESTION, skip={turn}) == []


@pytest.mark.parametrize("hidden", [{"workspace": "other"}, {"sessions": ("secret",)}])
def test_hidden_turns_neither_show_nor_crowd_out(library, hidden):
    for number in range(200):
        library.turn(f"My cat's name is Cat{number}", **hidden)
    turn = library.turn(CAT)
    picked = library.pick(CAT_QUESTION, view=View(excluded=lambda sessions, _: "secret" in sessions))
    assert [item.record.id for item in picked.items] == [turn]
    assert picked.passed_over == ()


def test_only_valid_memories_in_view_and_scope_are_recalled(library):
    library.memory("The cello is rented", valid_until=library.now - 1)
    library.memory("The cello is blue", scope="workspace", workspace="other")
    old, mine = library.memory("The cello is old"), library.memory("The cello is mine", scope="user")
    library.turn("I tuned the cello")
    assert library.ids("cello", turns=False) == [mine, old]
    assert library.ids("cello", turns=False, scope="global") == [old]


def test_ties_go_user_global_workspace(library):
    ids = [
        library.memory(f"The cello is {colour}", scope=scope)
        for scope, colour in [("workspace", "red"), ("user", "green"), ("global", "brown")]
    ]
    assert library.ids("cello") == [ids[1], ids[2], ids[0]]


def test_use_raises_a_memory_and_expiry_lowers_it(library):
    expired = library.memory("The cello is red", days_ago=1, ttl=60)
    plain = library.memory("The cello is green", days_ago=2)
    used = library.memory("The cello is brown", days_ago=3, uses=5)
    assert library.ids("cello") == [used, plain, expired]


@pytest.mark.parametrize("field", ["tags", "entities", "aliases"])
def test_labels_are_searchable(library, field):
    memory = library.memory("I am allergic to peanuts", **{field: ("satay",)})
    assert library.ids("Is satay sauce safe for me?") == [memory]


def test_conflicting_memories_come_together(library):
    library.memory("I am a vegetarian", id="a", conflicts=("b",))
    library.memory("I had steak on Friday", id="b", conflicts=("a", "erased"))
    assert library.ids("A vegetarian recipe, please") == ["a", "b"]


def test_one_hop_between_memories_that_share_an_entity(library):
    daughter = library.memory("My daughter is called Mia")
    nuts = library.memory("Mia cannot have walnuts from Tesco")
    library.memory("Tesco closes early")
    host = library.memory("预发布环境很慢", entities=("猎户座",))
    disk = library.memory("猎户座的硬盘满了")
    assert library.ids("Pack a lunch for my daughter") == [daughter, nuts]
    assert library.ids("预发布环境怎么了？") == [host, disk]


def test_a_memory_replaces_its_turn_only_for_what_it_says(library):
    turn = library.turn(f"{CAT} and I play the oboe")
    memory = library.memory("Has a cat, Pepper", source_turn=turn)
    assert library.ids(CAT_QUESTION) == [memory]
    assert library.ids(CAT_QUESTION, skip={memory}) == []
    assert library.ids("Do I play the oboe?", skip={memory}) == [turn]


def test_near_duplicates_take_one_place(library):
    for text in [CAT] * 60 + ["my cat is called Pepper!", "So, my cat is called Pepper."]:
        library.turn(text)
    library.turn("My cat is not called Pepper", days_ago=200)
    library.turn("My cat hates the vacuum cleaner", days_ago=200)
    assert len(library.texts("What did I say about my cat?")) == 3


def test_the_newer_statement_is_not_crowded_out(library):
    for street in ["Elm", "Oak", "Ash", "Yew", "Fir", "Bay"]:
        library.turn(f"My dentist is on {street}")
    library.turn(newer := "I switched to a dentist near the harbour after moving house", days_ago=2)
    assert newer in library.quoted("Where is my dentist?")


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("The boiler code is 4711.", "What was my boiler code?"),
        ("We bought it in May.", "What did we buy?"),
        ("Meet at Café Zürich.", "Which cafe in zurich did I pick?"),
        ("锅炉的密码是4711。", "我的锅炉密码是什么？"),
    ],
)
def test_an_excerpt_holds_the_match(library, fact, question):
    library.turn("Notes", f"{PROSE}{fact} {PROSE}")
    (text,) = library.texts(question, explicit=True)
    assert fact in text
    assert text[0] == text[-1] == "…"


@pytest.mark.parametrize(("limit", "chars"), [(4, 2400), (2, 100), (7, 500)])
def test_limits_hold_and_the_store_is_read_once(library, limit, chars):
    for number in range(30):
        library.turn(f"My cello lesson {number}: " + " ".join(f"bar{number}x{n}" for n in range(200)))
    texts = library.texts("When was my cello lesson?", limit=limit, chars=chars)
    assert len(texts) == limit
    assert sum(map(len, texts)) <= chars
    assert len(library.loads) == 1


def test_a_turn_gone_from_the_store_is_left_out(library):
    del library.turns[library.turn(CAT)]
    kept = library.turn("My cat is grey")
    assert library.ids(CAT_QUESTION) == [kept]
