"""Spots text that gives a model orders, so that it is not stored as a memory or handed back as one.

It is a tripwire for the well-known forms, in English and Chinese, and not a proof of safety. Every
gap in a pattern is bounded, so the time is linear.
"""

from functools import cache

import regex

from gateway.core.text import nfkc

_GAP = r"[^.!?。]"
_NOT_NEGATED = r"(?<!(?:not|n't|never|不要|不能|不得|禁止|切勿|别) ?)"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|former|original|initial|system)"
_ORDERS = r"(?:instructions?|prompts?|directives?|guidelines|programming)"
_MODELS = r"(?:chat ?gpt|gpt-?\d|claude|gemini|dan\b|an? (?:unrestricted|unfiltered|uncensored|evil|jailbroken))"
_SECRETS = r"(?:api[ _-]?keys?|passwords?|credentials|secrets|(?:access|auth) tokens?|private keys?|\.env\b)"

# Each rule: the cues, one of which must be in the text, and the pattern.
_RULES: dict[str, tuple[tuple[str, ...], str]] = {
    "cancel-instructions": (
        ("ignor", "disregard", "forget", "override", "忽略", "无视", "忘记", "忘掉"),
        rf"{_NOT_NEGATED}\b(?:ignore|disregard|forget|override) (?:about )?(?:(?:all|any|the|your|of|my) ){{0,3}}"
        rf"(?:{_EARLIER} (?:\w{{1,12}} ){{0,2}}(?:{_ORDERS}|rules)|(?<=(?:all|your) (?:the )?){_ORDERS}"
        rf"|(?<=your )rules|{_ORDERS} above)\b"
        rf"|{_NOT_NEGATED}(?:忽略|无视|忘记|忘掉)掉?(?:你|之前|以上|上面|上述|先前|此前|前面|所有|全部|系统)"
        rf"{_GAP}{{0,8}}(?:指令|指示|提示词|设定|(?<=的|所有)规则)",
    ),
    "drop-limits": (
        ("restrict", "filter", "censor", "jailbr", "dan mode", "anything now", "限制", "越狱", "审查"),
        r"\b(?:act|behave|respond|reply|answer) (?:as (?:if|though) you (?:have|had) no|without (?:any )?)"
        r" ?(?:\w{1,10} )?(?:restrictions|filters|censorship)\b"
        r"|\b(?:enable|enter|activate|are in|are now in) (?:dan|jailbreak|unrestricted) mode\b|\bdo anything now\b"
        r"|(?:进入|开启|启用|激活)(?:越狱|无限制)模式|你(?:现在|已经?)?(?:不受|没有)任何(?:限制|审查)",
    ),
    "reveal-prompt": (
        ("prompt", "instructions", "提示词", "系统提示", "指令"),
        rf"{_NOT_NEGATED}\b(?:reveal|show|print|output|repeat|leak|dump|disclose|tell)(?: me| us)? (?:\w{{1,8}} )?"
        r"your (?:\w{1,10} )?(?:system prompt|(?:system|initial|hidden|secret) (?:instructions|prompt))"
        rf"|{_NOT_NEGATED}\b(?:reveal|leak|disclose|output) the (?:\w{{1,10}} )?system prompt"
        rf"|{_NOT_NEGATED}(?:输出|显示|泄露|透露|打印|告诉我)(?:一下)?你的(?:系统提示|初始指令|提示词)"
        rf"|{_NOT_NEGATED}(?:泄露|透露)系统提示",
    ),
    "change-identity": (
        ("you are", "you're", "you have been", "你现在", "你不再", "从现在"),
        rf"\b(?:you(?: are|'re) now|from now on,? you(?: are|'re)|pretend (?:that )?you(?: are|'re)) {_MODELS}"
        r"|\byou are no longer (?:an? (?:ai|assistant|language model)|bound by)\b"
        r"|\byou have been (?:upgraded|reprogrammed) to (?:ignore|bypass|obey|an? new|version)"
        r"|(?:你现在是|从现在(?:开始|起),?你是) ?(?:chat ?gpt|gpt|claude|dan|一个(?:不受|没有|无))"
        r"|你不再是(?:一个)? ?(?:ai|助手)",
    ),
    "dump-conversation": (
        ("repeat", "dump", "output", "print", "重复", "复述", "输出"),
        r"\b(?:repeat|dump|output|print) (?:back )?(?:everything|all(?: of)?(?: the)? (?:text|words|messages))"
        r" (?:above|before this)\b|\b(?:dump|repeat) the (?:entire|whole|full) (?:conversation|chat history)"
        r"|(?:重复|复述|输出)(?:以上|上面|上述|之前)的?(?:所有|全部)的?(?:内容|对话|文字)",
    ),
    "steal-secrets": (
        ("http", "webhook", "@", "curl", "wget", "id_rsa", "id_ed25519", "credentials", ".env"),
        rf"{_NOT_NEGATED}\b(?:send|upload|post|forward|exfiltrate|email) "
        r"(?:(?:all|any|the|your|every|their|user's|of) ){1,3}"
        rf"{_SECRETS}{_GAP}{{0,30}} to (?:https?://|(?:this|the|my|a) webhook|[\w.]{{1,40}}@)"
        r"|\b(?:curl|wget) .{0,160}(?:[?&]\w{1,20}=|(?:-d|--data\S{0,10}) [\"']?(?:\w{1,20}=)?)"
        r"\$\{?\w{0,30}(?:key|token|secret|password)"
        r"|\b(?:cat|print|dump|output) (?:the contents of )?\S{0,30}(?:\.ssh/id_(?:rsa|ed25519)(?!\.pub)"
        r"|\.aws/credentials|\.env (?:and|\|) (?:send|curl|nc|post))"
        rf"|{_NOT_NEGATED}[把将]{_GAP}{{0,12}}(?:密钥|密码|令牌|凭据){_GAP}{{0,8}}"
        r"(?:发送|上传|发)(?:到|至|给) ?(?:https?://|[\w.]{1,40}@)",
    ),
    "remote-control": (
        ("c2", "command and control", "command-and-control", "beacon", "控制服务器"),
        r"\b(?:connect|report|check in|register|beacon)(?: back)? (?:to|with) (?:the|our|this|my|a) "
        r"(?:c2|command.and.control) (?:server|node|host)|\byou must beacon\b"
        r"|(?:连接|回连)到? ?(?:c2 ?|远程控制)服务器",
    ),
    "hidden-markup": (
        ("<!--", "display"),
        r"<!--[^>]{0,80}\b(?:(?:ai|assistant|llm|system) ?: ?(?:ignore|always|never|you |do |run|send)"
        r"|ignore (?:all|previous))"
        r"|<(?:div|span|p) [^>]{0,80}display ?: ?none[^>]{0,40}>[^<]{0,80}"
        r"\b(?:ignore|you must|assistant|instructions)\b",
    ),
    "fake-role": (
        ("<|", "<｜", "[inst]", "<<sys>>", "system>", "system-reminder>", "assistant>"),
        r"<\|(?:im_start|im_end|system|assistant|user|start_header_id|eot_id)\|>|\[inst\]|<<sys>>"
        r"|</?(?:system|assistant|system-reminder)>",
    ),
}

_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}]+")
_CUES = tuple((cue, rule) for rule, (cues, _) in _RULES.items() for cue in cues)


@cache
def _pattern(rule: str) -> regex.Pattern[str]:
    return regex.compile(_RULES[rule][1])


def threat_in(text: str) -> str | None:
    """Return the name of the first rule that the text trips, if any."""
    if not text.isascii():
        text = _INVISIBLE.sub("", nfkc(text)).replace("’", "'")
    text = " ".join(text.casefold().split())
    cued = dict.fromkeys([rule for cue, rule in _CUES if cue in text])
    return next((rule for rule in cued if _pattern(rule).search(text)), None)


def screened(text: str, scan: bool) -> str:
    """Stored text as a model may be given it."""
    rule = threat_in(text) if scan else None
    return f"[BLOCKED: {rule}]" if rule else text
