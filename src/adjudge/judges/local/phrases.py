"""The stock phrases of assistants: they cite, lead in, decline or are polite, and claim nothing."""

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_SOURCE = (
    r"(?:(?:the|these|this|our|my|your|all|both) )?(?:(?:given|provided|above|available|retrieved|three) )*"
    r"(?:passages?|contexts?|documents?|documentation|articles?|texts?|sources?|information"
    r"|(?:structured )?data|faq|knowledge base)"
    r"(?: \d+(?:(?:,| and|, and| &) (?:passage )?\d+)*)?(?: (?:provided|given|above|i have))?"
)
_WE_ARE = r"(?:i'm|i am|we're|we are)"
_SORRY = r"(?:so |very |really )?sorry"
# An offer to say more. An offer to do something, such as to refund, is a claim.
_TALK = (
    r"(?:help|assist|explain|clarify|elaborate|suggest|outline|summari[sz]e|show you|break (?:\w+ )?down"
    r"|(?:take|walk|talk|guide) you through|go (?:through|over)|give you (?:\w+ ){1,3}example)\b"
    r"(?! (?:that|why) \w)"
)
_I_CANNOT = (
    r"\b(?:i|we)(?:'m|'re| am| are)? (?:really |currently |still |simply )?"
    r"(?:do not|don't|did not|didn't|cannot|can't|could not|couldn't"
    r"|(?:was )?unable to|(?:not|wasn't) able to) (?:\w+ly )?"
)

CITATION = _any(
    rf" ?\( ?(?:(?:see|from|per|(?:as )?(?:\w+ed )?in|according to|source:|ref:) )?{_SOURCE}\)",
    r" ?\[\^?(?:\w{1,20} ?)?\d{1,2}(?:, ?\d{1,2})*\]",
    rf",? (?:as \w+ed in|according to|based on) {_SOURCE}(?=[,.:]|$)",
    rf"\b(?:the \w+ )?{_SOURCE} (?:\w+ )?"
    r"(?:states?|says?|mentions?|notes?|explains?|suggests?|indicates?|reports?) that ",
    r"(?<=\bpassage) \d\b|\b(?:first|second|third) (?=passage)",
)
OPENER = _any(
    rf"(?:based on|according to|from|as \w+ed in|in) (?:the information (?:\w+ )?in )?{_SOURCE}[,:] ",
    r"(?:step|passage) \d+[:.] ",
    r"(?:please )?(?:note|keep in mind|be aware) that ",
    r"it(?:'s| is) (?:also )?(?:important to note|worth noting) that ",
    rf"{_WE_ARE} (?:{_SORRY}|afraid)(?:, but|,| but| that)? ",
    r"(?:sure|certainly|of course|absolutely|hi|hello|hey|sorry|unfortunately|good news|great question"
    r"|however|additionally|also|furthermore|moreover|therefore|overall|finally|so|answer|summary|note"
    r"|in (?:summary|short|conclusion|addition)|first|second|third|next|then|lastly)(?:,|:|!| -) ",
)
REFUSAL = _any(
    rf"{_I_CANNOT}(?:know|find|answer|say|tell|determine|locate|confirm|help with|assist)",
    rf"{_I_CANNOT}(?:have|see|provide|give)\b.{{0,40}}"
    r"\b(?:info|details?|answer|response|anything|data|access|knowledge)",
    r"\bi(?:'m| am) (?:not (?:sure|certain|aware)|unsure)",
    r"\bi (?:have|found|see) (?:nothing|no (?:\w+ )?(?:idea|information|details|answer|data|record))",
    r"^(?:no idea|not sure|unknown\W*$|as an ai\b)",
    rf"\b{_SOURCE} (?:do not|don't|does not|doesn't|did not) (?:\w+ly )?"
    r"(?:provide|mention|say|specify|contain|include|give|state|address|cover|offer|discuss)",
    r"(?:^|\bis |'s |\b(?:has|have|contains?|provides?) |\bis(?=n't))"
    r"(?:no|not enough|insufficient|n't enough) (?:\w+ )?(?:information|mention)\b",
    rf"\bnot (?:\w+ly )?(?:mentioned|specified|stated|provided|covered|found|given) in {_SOURCE}",
    r"\b(?:not possible|impossible|unable) to (?:answer|determine|say)",
    r"\bcannot be (?:answered|determined)",
)
COURTESY = _any(  # each opens a clause
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))\b(?: \w+){0,2}\W*$",
    r"(?:sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|no (?:problem|worries)|don't worry"
    r"|good (?:news|luck)|(?:that's a )?(?:great|good) question|you're welcome|(?:best|kind) regards"
    r"|cheers|enjoy|that's it)\W*$",
    r"(?:(?:yes|yeah|oh|wow|well),? )?(?:i (?:really |also |totally )?(?:love|like|agree|enjoy)\b"
    r"(?! (?:that|how)\b)|(?:me too|i think so(?: too)?"
    r"|that(?:'s| is) (?:so |very |really )?(?:funny|great|cool|interesting|true))\W*$)",
    r"(?:thanks|thank you)\b(?! to)",
    r"(?:i |we )?hope (?:this|that|it|you)\b",
    r"have a (?:great|good|nice|wonderful|lovely|safe|pleasant) \w+\W*$",
    rf"(?:{_WE_ARE} )?{_SORRY}(?: (?:to hear|for|about|if|that you|you)\b|\W*$)",
    r"(?:i|we) (?:\w+ly )?(?:apologi[sz]e|appreciate|understand(?! that (?!you|this)))\b",
    rf"(?:(?:{_WE_ARE}|i'd be|i would be|always) )?(?:happy|glad|here) to {_TALK}",
    rf"(?:i can|i could|i'll|i will|let me|let's) (?:also )?{_TALK}",
    r"(?:please |just )?(?:let (?:me|us) know|feel free to (?:ask|reach|contact|let|get)"
    r"|(?:don't|do not) hesitate|i(?:'d| would|'ll| will) be (?:happy|glad))",
    r"(?:please |you (?:can|could|may want to) |i(?:'d)? (?:suggest|recommend) )?"
    r"(?:contact|reach out to|ask|check with|consult)(?:ing)? (?:\w+ ){0,3}"
    r"(?:support|team|us|service|professional)(?: for(?: \w+){1,4})?\W*$",
)
ANNOUNCEMENT = _any(r"(?:here(?:'s| is| are)|below (?:is|are))\b", r".*\b(?:steps|as follows)\b")
