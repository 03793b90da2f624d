"""English words that a stemmer and a frequency list cannot deal with alone."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = word_set("""
    a about above after again against all also although am an and another any anyone anything are as at be
    because been before being below between both but by can cannot could did do does doing done down during
    each either else ever every few for from further had has have having he her here hers herself him himself
    his how however i if im in into is it its itself ive just let many me might mine more most much must my
    myself neither no nor not now of off on once only onto or other others our ours ourselves out over own per
    quite rather really same shall she should since so some someone something such than that the their theirs
    them themselves then there these they this those though through thus to too under until up upon us very
    was we were what whatever when where whether which while who whom whose why will with within without would
    yet you your yours yourself
    dont doesnt didnt isnt cant whats thats
    ok okay yes yeah yep nope please thanks thank hi hello hey oh wow hmm
""")

NAMES_LIKE_STOP_WORDS = word_set("Will May IT US WHO")

# These say what kind of answer is wanted, and little of what it is about.
REQUEST_WORDS = word_set("""
    suggest suggestion recommend recommendation advice tip idea help explain describe summarize summarise
    write rewrite show give tell make add try continue proceed example kind type sort total number amount
    quick quickly short simple
    different difference current currently recent recently lately upcoming usually likely specific
    think wonder want need sure good great best better nice cool fine sound thing way
""")

# Each entry is a base form, then the irregular forms and other spellings that should find it.
_IRREGULAR = """
    become became, begin began begun, bite bitten, break broke broken, bring brought, build built,
    buy bought, catch caught, child children, choose chose chosen, come came, dig dug, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, foot feet, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, keep kept, knife knives, know knew known, lead led, learn learnt, lend lent,
    lose lost, make made, man men, mean meant, meet met, mouse mice, pay paid, ride rode ridden, run ran,
    say said, see saw seen, seek sought, sell sold, send sent, shelf shelves, shoot shot, show shown,
    sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen,
    swim swam, take took taken, teach taught, tell told, think thought, throw threw thrown, tooth teeth,
    understand understood, wake woke, wear wore worn, wife wives, win won, woman women, write wrote written,
    color colour colours, favorite favourite favourites fave fav, center centre, theater theatre, gray grey,
    neighbor neighbour neighbours, mother mom mum, father dad, allergy allergic
"""
OTHER_FORMS = {base: forms for base, *forms in map(str.split, _IRREGULAR.split(","))}
BASE_FORMS = {form: base for base, forms in OTHER_FORMS.items() for form in forms}
