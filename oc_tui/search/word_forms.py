"""Language data: stop words, stems and Korean particles."""

from functools import cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from oc_tui.text.stop_words import ENGLISH_STOP_WORDS

# German function words that are also English words or common in shell commands.
_AMBIGUOUS_GERMAN_WORDS = "bin dir hat man war"
# Interrogatives that Snowball's list lacks.
_EXTRA_GERMAN_STOP_WORDS = "warum wann wer wieso weshalb woran wurde wurden"
_STOP_WORDS = ENGLISH_STOP_WORDS.union(_EXTRA_GERMAN_STOP_WORDS.split())

CHINESE_STOP_WORD_PATTERN = (
    "为什么|什么|怎么样|怎么|怎样|如何|哪里|哪个|哪些|是不是|有没有|我们|你们|请问|[的了是吗呢吧啊我你]"
)
COMMON_GERMAN_WORDS = (
    "der",
    "das",
    "und",
    "ist",
    "nicht",
    "ich",
    "ein",
    "eine",
    "mit",
    "für",
    "wird",
    "wurde",
)
"""A message with one of these is taken to be German."""

# The stemmer does not relate these forms. Forms that are also other words (left, saw, rose) are omitted.
_IRREGULAR_ENGLISH_FORMS = """
    begin,began,begun break,broke,broken bring,brought build,built buy,bought catch,caught child,children
    choose,chose,chosen come,came draw,drew,drawn drive,drove,driven eat,ate,eaten fall,fell,fallen feel,felt
    find,found fly,flew,flown forget,forgot,forgotten freeze,froze,frozen get,got,gotten give,gave,given
    go,went,gone grow,grew,grown hang,hung hear,heard hide,hid,hidden hold,held index,indices keep,kept
    know,knew,known lose,lost make,made mean,meant meet,met pay,paid person,people run,ran say,said see,seen
    sell,sold send,sent sing,sang,sung sleep,slept speak,spoke,spoken spend,spent steal,stole,stolen
    take,took,taken teach,taught tell,told think,thought throw,threw,thrown understand,understood
    wake,woke,woken wear,wore,worn win,won write,wrote,written
"""
_KOREAN_SUFFIXES = """
    은 는 이 가 을 를 의 에 와 과 도 만 로 으로 에서 에게 한테
    부터 까지 보다 처럼 이나 랑 이랑 에는 에도 에서는 에서도 으로는 로는
    들 들이 들을 들은 하다 하는 하고 해서 했다 했어 했어요 해요 합니다 했습니다 하기 된 되는 됐다 되었습니다
"""
_MIN_STEM_LENGTH = 3


def is_stop_word(token: str) -> bool:
    if token in _STOP_WORDS:
        return True
    return token not in _AMBIGUOUS_GERMAN_WORDS.split() and not _get_german_stop_filter().analyze(token)


def get_stem(token: str, language: str) -> str:
    return _get_stemmer(language).analyze(token)[0]


def list_irregular_forms(token: str) -> list[str]:
    """Return the base form and the irregular forms of an English word, or nothing if it is regular."""
    forms_by_word = _load_irregular_forms()
    return forms_by_word.get(token) or forms_by_word.get(get_stem(token, "english"), [])


def list_form_prefixes(token: str, language: str) -> set[str]:
    """Return prefixes such that the words with the stem of `token` start with one of them."""
    stem = get_stem(token, language)
    if len(stem) < _MIN_STEM_LENGTH:
        return set()
    # A stem can end in a letter that its words lack (study: studi), and loses umlauts (Bäume: baum).
    prefix = stem[:-1] if stem[-1] in "eiy" and len(stem) > _MIN_STEM_LENGTH else stem
    if language != "german":
        return {prefix}
    umlauts = [
        f"{prefix[:index]}{'äöü'['aou'.index(letter)]}{prefix[index + 1 :]}"
        for index, letter in enumerate(prefix)
        if letter in "aou"
    ]
    return {prefix, token[: len(prefix)], *umlauts}


def is_hangul(text: str) -> bool:
    return "\uac00" <= text[:1] <= "\ud7a3"


def strip_korean_suffix(word: str) -> str:
    """Remove the longest particle or verb ending that leaves two syllables, or one of a word of two."""
    min_length = min(2, len(word) - 1) or 1
    stems = [word.removesuffix(suffix) for suffix in _KOREAN_SUFFIXES.split()]
    return min((stem for stem in stems if len(stem) >= min_length), key=len, default=word)


@cache
def _load_irregular_forms() -> dict[str, list[str]]:
    groups = [group.split(",") for group in _IRREGULAR_ENGLISH_FORMS.split()]
    return {word: group for group in groups for word in group}


@cache
def _get_stemmer(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(language)).build()


@cache
def _get_german_stop_filter() -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword("german")).build()
