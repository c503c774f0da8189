"""Masking e-mail addresses, phone numbers and card numbers, since reports get shared."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from tdbert.files.terminal import logger
from tdbert.modeling.rewriting import Replacement, RewrittenText

EMAIL, NUMBER = "[e-mail]", "[number]"
# Not `\w`, which in Chinese would take in the whole sentence.
_LETTER = r"0-9A-Za-zÀ-ɏͰ-ӿ_"
_AT = r"(?:[@＠]| ?[(\[] ?at ?[)\]] ?|(?: ?@ | @)(?=[\w-]+\.(?:com?|net|org|edu|gov)(?![a-z]))| at (?=[\w-]+ dot \w))"
_DOT = r"(?:\.| ?[(\[]dot[)\]] ?| dot )"
_NAME = rf"(?<![{_LETTER}.+%-])(?<![{_LETTER}]['’])[{_LETTER}.+%-]++(?:['’][{_LETTER}.+%-]++)*+"
_EMAIL = rf"{_NAME}{_AT}[{_LETTER}-]++(?:{_DOT}[{_LETTER}-]++)++"
_SPACE = r"[ \u00a0\u2000-\u200a\u202f\u3000]"
# A comma or a line break is a gap only between groups of four, as on a card.
_GAP = rf"(?:{_SPACE}?[-\u2010-\u2015−－./]{_SPACE}?|{_SPACE}{{1,2}}|(?<=\d{{4}})(?:, ?|\r?\n)(?=\d{{4}}(?!\d)))"
# Dates, times and prices are matched first, so that their digits are not taken for part of a phone number.
_DATE = r"(?:19|20)\d\d(?P<gap>[-/.])\d\d?(?P=gap)\d\d?|\d\d?(?P<gap2>[-/.])\d\d?(?P=gap2)(?:19|20)\d\d"
_DATE += r"|[0-3]?\d/[0-3]?\d/\d\d"
_NOT_A_NUMBER = rf"(?:{_DATE})(?![-/.]?\d)|\d\d?:\d\d|[$£€¥] ?\d{{1,3}}(?:[,. ]\d{{3}})*(?!\d)"
_GROUP = rf"(?!(?:{_DATE.replace('gap', 'inner')})(?![-/.]?\d)|\d\d?:\d\d)\d++"
_DIGITS = rf"(?:\(?\+ ?|\((?=\d+\)))?\d++(?:(?:\){_GAP}?|{_GAP}?\(|{_GAP}){_GROUP})*+"
_ANY_NUMBER = rf"(?=[\d$£€¥(+])(?<!\d)(?:{_NOT_A_NUMBER}|(?P<digits>{_DIGITS}))"
_CONTACT = re.compile(rf"(?P<email>{_EMAIL})|{_ANY_NUMBER}", re.IGNORECASE)
# Looking for an address at every word takes most of the time, so texts with none of these signs skip it.
_NUMBER, _SIGNS_OF_EMAIL = re.compile(_ANY_NUMBER), ("@", "＠", "at)", "at )", "at]", "at ]", " dot ")
# Of seven or eight digits, only these forms are phone numbers. Others are error codes, amounts or ranges.
_LOCAL_PHONE = re.compile(r"[2-9]\d\d[-. ]\d\d(?!00)\d\d|(?!19|20)[2-9]\d{3}[- ]\d\d(?!00)\d\d|\d\d(?: \d\d){3}|[+(].*")
_PHONE_WORD = re.compile(
    r"\b(?:call|ring|phone|tel|mobile|cell|whatsapp|text|contact|reach|my number)\D{0,20}$", re.IGNORECASE
)
# Versions, lists of years and round amounts.
_OTHER_NUMBER = re.compile(
    r"[1-9]\d?\.\d\d?(?:\.\d{1,6}){1,2}|(?:(?:19|20)\d\d\D+)+(?:19|20)\d\d|\d{1,3}(?:\D000)+|[1-9]\d{0,3}0\D+\d{1,3}00"
)
_LEAST_DIGITS, _SURE_DIGITS = 7, 9


def find_contacts(text: str) -> Iterator[Replacement]:
    """Find what to mask. A long order or account number cannot be told from a phone number, and is masked too."""
    lowered = text.lower()
    may_have_email = any(sign in lowered for sign in _SIGNS_OF_EMAIL)
    for match in (_CONTACT if may_have_email else _NUMBER).finditer(text):
        if may_have_email and match["email"]:
            yield Replacement(*match.span(), EMAIL)
        elif match["digits"] and _is_contact(match["digits"], text[max(match.start() - 30, 0) : match.start()]):
            yield Replacement(*match.span(), NUMBER)


def _is_contact(number: str, words_before: str) -> bool:
    digits = sum(map(str.isdigit, number))
    if digits < _LEAST_DIGITS or _OTHER_NUMBER.fullmatch(number):
        return False
    return digits >= _SURE_DIGITS or bool(_LOCAL_PHONE.fullmatch(number) or _PHONE_WORD.search(words_before))


def mask_contacts(text: str) -> str:
    """Return a text without its contact details."""
    return RewrittenText(text, find_contacts).text


@contextmanager
def masking_messages() -> Iterator[None]:
    """Mask contact details in log messages and `ValueError`s within the block, since those quote the user's cells."""

    def mask(record: logging.LogRecord) -> bool:
        record.msg, record.args = mask_contacts(record.getMessage()), ()
        return True

    logger.addFilter(mask)
    try:
        yield
    except ValueError as error:
        error.args = tuple(mask_contacts(part) if isinstance(part, str) else part for part in error.args)
        raise
    finally:
        logger.removeFilter(mask)
