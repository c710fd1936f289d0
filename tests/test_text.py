"""Cutting texts into sentences and words."""

import gzip
import sys
from dataclasses import replace

import pytest

import hiertopics as ht
from hiertopics.cli.inputs import _stop_words
from hiertopics.data.text.cutting import Cutter


def words(text):
    return ht.Corpus.from_texts([text], ["doc", "word"], stop_words=()).to_nested()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bayes\u2019s rule, re-used", ["bayes", "rule", "re", "used"]),
        ("U.S. paid 1,500.25 to AT&T", ["u.s", "paid", "1,500.25", "to", "at&t"]),
        ("C++ and C#", ["c++", "and", "c#"]),
        (
            "L'eau est rare. Il n'y a pas d'eau.",
            ["l'", "eau", "est", "rare", "il", "n'", "y", "a", "pas", "d'", "eau"],
        ),
        ("İhracat arttı. Yeni ihracat.", ["ihracat", "arttı", "yeni", "ihracat"]),
        ("C#, Java. Learn C#. C#/SQL", ["c#", "java", "learn", "c#", "c#", "sql"]),
        ("Read https://example.org/news/item?id=7&ref=home today", ["read", "today"]),
        ("Good<br />today&quot; <IBM>", ["good", "today", "ibm"]),
        ("cafe\u0301 CAFÉ", ["café", "café"]),
        ("hi👍🏽👨‍👩‍👧 𠮷田 हिन्दी", ["hi", "👍🏽", "👨‍👩‍👧", "𠮷田", "हिन्दी"]),
    ],
)
def test_words_are_neither_cut_nor_lost(text, expected):
    assert words(text) == expected


def test_sentences_and_empty_documents_keep_their_rows():
    corpus = ht.Corpus.from_texts(["Dr. Who left. Did Amy?", "", "of the", "Amy left"])
    assert corpus.to_nested() == [[["dr", "left"], ["amy"]], [], [[]], [["amy", "left"]]]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", "Café prices\n\noil".encode(), {}),
        ("a.TXT", "\ufeffCafé prices\r\n\r\noil\r\n \r\n".encode(), {}),
        ("a.txt", "Café\u2028prices\r\roil".encode(), {}),
        ("a.txt.gz", gzip.compress("Café prices\n\noil\n".encode(), mtime=0), {}),
        ("a.txt", "Café prices\n\noil".encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_a_line_is_a_document(tmp_path, name, content, options):
    (tmp_path / name).write_bytes(content)
    assert ht.read(tmp_path / name, **options).to_nested() == [[["café", "prices"]], [], [["oil"]]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_a_wrong_encoding_is_an_error(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("Café prices".encode(encoding))
    with pytest.raises(ht.InputError, match="encoding"):
        ht.read(tmp_path / "a.txt", encoding="utf-8")


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("one string", "list of strings"),
        (["fine", None], r"texts\[1\]"),
        ([], "no words"),
        (["of the", "!"], "only stop words"),
        (["我是一个非常忙碌的大学学生。"], "no spaces"),
        (["质量很好，物流很快"], "no spaces"),
        (["မြန်မာစကားပြောတတ်ပါသလား"], "no spaces"),
        (
            ["The parcel came quickly and the quality is good."] * 7 + ["质量很好，物流很快"] * 3,
            "no spaces",
        ),
    ],
)
def test_bad_texts_name_their_cause(texts, cause):
    with pytest.raises(ht.InputError, match=cause):
        ht.Corpus.from_texts(texts)


def test_paragraphs_end_at_blank_lines_or_else_at_lines_that_end_sentences():
    texts = ["Title\n \nOil rose.\nGas\nfell.", "Oil rose.\nGas\nfell. Tea!"]
    assert ht.Corpus.from_texts(texts, ["doc", "paragraph", "sentence", "word"]).to_nested() == [
        [[["title"]], [["oil", "rose"], ["gas", "fell"]]],
        [[["oil", "rose"]], [["gas", "fell"], ["tea"]]],
    ]


def test_stop_words_follow_the_language_and_are_accounted_for():
    corpus = ht.Corpus.from_texts(["Der Krieg und das Gesetz", "the law"])
    assert corpus.vocabulary() == ("krieg", "gesetz", "law")
    assert "Dropped 4 of 7 words as stop words, by the list for 'en' or 'de'" in corpus.notes[0]


@pytest.mark.parametrize("tokenizer", [None, str.split])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rao et al. found growth (Fig. 2) at p < .05 overall.", 1),
        ("Sen. Ortiz spoke on Jan. 3.", 1),
        ("Prices rose in the U.S. The market fell.", 2),
        ("Dr. Lund met Mr. Okafor today.", 1),
        ("Read https://example.org/news/item?id=7&ref=home today", 1),
        ("Acme Inc. said it\nbought oil.\nGas fell.", 2),
    ],
)
def test_sentences_end_alike_under_any_tokenizer(text, expected, tokenizer):
    assert ht.Corpus.from_texts([text], tokenizer=tokenizer).size(1) == expected


def test_chinese_with_spaces_is_read():
    assert words("质量 很 好 ， 物流 速度快") == ["质量", "很", "好", "物流", "速度快"]


def test_acronyms_stay_unless_the_text_is_in_capitals():
    texts = ["The US and the WHO fund IT projects.", "TELL US WHO PAID", "Give us oil"]
    corpus = ht.Corpus.from_texts(texts, ["doc", "word"])
    expected = [["us", "who", "fund", "it", "projects"], ["tell", "paid"], ["give", "oil"]]
    assert corpus.to_nested() == expected
    assert ht.Model("I-det, P-det").fit(corpus).transform(texts).corpus.to_nested() == expected


def test_stop_words_may_have_several_parts_and_their_file_comments(tmp_path):
    text, stop_words = (
        "COVID-19 hit New York by e-mail, a new mail",
        ["COVID-19", "e-mail", "New York"],
    )
    corpus = ht.Corpus.from_texts([text], ["doc", "word"], stop_words)
    assert corpus.to_nested() == [["hit", "by", "a", "new", "mail"]]
    (tmp_path / "stop.txt").write_text("# noise in the energy survey\nthe | article\nc#\n")
    assert _stop_words(str(tmp_path / "stop.txt")) == ["the", "c#"]


def test_each_text_loses_only_the_stop_words_of_its_language():
    headlines = [
        "Kanzler reist nach Paris",
        "Bahn streikt im Norden",
        "Preise steigen weiter",
        "Neue Regeln für Mieter",
        "Sturm trifft Küste",
    ]
    assert not {"nach", "im", "für"} & {*ht.Corpus.from_texts(headlines).vocabulary()}
    texts = ["The man did not die in the war", "Der Mann war nicht in der Stadt, die brannte"]
    corpus = ht.Corpus.from_texts(texts, ["doc", "word"])
    expected = [["man", "die", "war"], ["mann", "stadt", "brannte"]]
    assert corpus.to_nested() == expected
    assert ht.Model("I-det, P-det").fit(corpus).transform(texts).corpus.to_nested() == expected


@pytest.mark.parametrize(
    ("phrase", "context"), [("banco do brasil", "que não"), ("frankfurt am main", "und das")]
)
def test_another_languages_stop_words_join_phrases(phrase, context):
    texts = [f"{phrase} w{n}x {context} v{n}x" for n in range(25)] + [
        f"{context} u{n}x" for n in range(200)
    ]
    fit = ht.PhraseLDA(1).fit(ht.Corpus.from_texts(texts), sweeps=2)
    assert phrase in fit.top_phrases(5)[0]


def test_a_bullet_starts_its_own_paragraph():
    corpus = ht.Corpus.from_texts(["• Oil rose.\n\n• Gas fell."], ["doc", "paragraph", "word"])
    frame = ht.to_frame(ht.Model("I-det, N-dep, P-det", 2).fit(corpus), "paragraph")
    assert frame["text"].tolist() == ["• Oil rose.", "• Gas fell."]


def test_the_users_tokenizer_is_needed_again_after_loading(tmp_path):
    def by_slash(sentence):
        return sentence.split("/")

    corpus = ht.Corpus.from_texts(["New York/Paris. Rome"], tokenizer=by_slash)
    assert corpus.to_nested() == [[["New York", "Paris."], ["Rome"]]]
    ht.Model("I-det, P-det, P-det").fit(corpus).save(tmp_path / "fit")
    with pytest.raises(ht.InputError, match="own tokenizer"):
        ht.load(tmp_path / "fit").transform(["Rome/Oslo"])
    new = ht.load(tmp_path / "fit", tokenizer=by_slash).transform(["Rome/Oslo"])
    assert new.corpus.to_nested() == [[["Rome", None]]]


STORY = (
    "題\n作者\n\n"
    + "-" * 30
    + "\n【テキスト中に現れる記号について】\n《》：ルビ\n"
    + "-" * 30
    + "\n"
    "白い｜猫《ねこ》が銀河鉄道で走りました。［＃改ページ］犬も走る。\n\n底本：「全集」\n入力：某\n"
)


def test_japanese_loses_its_markup_and_function_words(tmp_path):
    (tmp_path / "story.txt").write_bytes(STORY.replace("\n", "\r\n").encode("cp932"))
    (story,) = ht.read(tmp_path).to_nested()
    assert story["children"] == [["白い", "猫", "銀河", "鉄道", "走る"], ["犬", "走る"]]
    assert ht.Corpus.from_texts(["猫が走りました" * 9000]).size(2) == 18_000
    assert len(ht.Corpus.from_texts(["㌖" * 3999 + "猫"], tokenizer="ja")) == 1


def test_japanese_without_its_extra_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sudachipy", None)
    with pytest.raises(ht.InputError, match=r"hiertopics\[ja\]"):
        ht.Corpus.from_texts([STORY])


@pytest.mark.parametrize("tokenizer", [None, str.split])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Oil rose.\u00a0Gas fell.\u00a0 Tea rose.\u2028Rice fell.", 4),
        ("Dr.\u00a0Lund met\u00a0Mr. Okafor in\u00a0the\u00a0U.S. The end.", 2),
        ("Er sagte \u201eHalt.\u201c Dann ging er.", 2),
        ("Oil rose.[1] (Gas fell.[2][13]) **Tea rose.** Rice fell.", 4),
        ("Ann saw me. Bob said no. Carl likes art. Dan left in May. Eve stayed.", 5),
        ("See No. 5, no. 7 and art. III today.", 1),
        ("See https://example.org/a. Then go.", 2),
    ],
)
def test_a_full_stop_ends_a_sentence_before_any_space_or_closer(text, expected, tokenizer):
    assert ht.Corpus.from_texts([text], tokenizer=tokenizer).size(1) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<A HREF="x">Go</A><table><TD>on</TD></table> <TD>', ["go", "on"]),
        ("Bank <TD> rose", ["bank", "td", "rose"]),
        ("&amp;quot;oil&amp;quot; AT&amp;T; Q&notes;", ["oil", "at&t", "q&notes"]),
        ("l'œuvre quest'anno", ["l'", "œuvre", "quest'", "anno"]),
    ],
)
def test_markup_and_elisions_are_found_in_their_other_forms(text, expected):
    assert words(text) == expected


def test_sentencex_gets_a_bounded_part_of_a_long_chunk(monkeypatch):
    lengths = []
    monkeypatch.setattr("sentencex.segment", lambda _, text: lengths.append(len(text)) or [])
    words('a."' * 1000 + " " + "b" * 1000)
    assert 0 < max(lengths) < 200


def test_acronyms_stay_in_possessives_and_compounds():
    corpus = ht.Corpus.from_texts(["The WHO's anti-US report on who's who"], ["doc", "word"])
    assert corpus.to_nested() == [["who", "anti", "us", "report"]]


@pytest.mark.parametrize("tokenizer", [None, str.split])
def test_stop_words_of_several_tokens_match_in_any_case(tokenizer):
    text, stop_words = "oil and/or l'eau New York or new", ["and/or", "l'eau", "New York"]
    corpus = ht.Corpus.from_texts([text], ["doc", "word"], stop_words, tokenizer=tokenizer)
    assert corpus.to_nested() == [["oil", "or", "new"]]


ENGLISH, GERMAN = "The man did not die in the war", "Der Mann war nicht in der Stadt, die brannte"


def test_homographs_do_not_change_a_texts_language():
    corpus = ht.Corpus.from_texts(
        [ENGLISH] * 9 + ["Man will die in war", "Men die"], ["doc", "word"]
    )
    assert corpus.to_nested()[-2:] == [["man", "die", "war"], ["men", "die"]]


def test_languages_are_found_in_capitalised_tokens():
    texts = ["The War Is Over For Them", "Der Mann Und Die Frau"]
    corpus = ht.Corpus.from_texts(texts, ["doc", "word"], tokenizer=str.split)
    assert corpus.to_nested() == [["War"], ["Mann", "Frau"]]


@pytest.mark.parametrize(
    ("texts", "expected"), [([ENGLISH] * 3 + [GERMAN], ["war"]), ([ENGLISH] + [GERMAN] * 3, [])]
)
def test_a_new_texts_language_does_not_depend_on_its_batch(texts, expected):
    fit = ht.Model("I-det, P-det").fit(ht.Corpus.from_texts(texts, ["doc", "word"]))
    for others in ([], [ENGLISH], [GERMAN]):
        assert fit.transform(["war", *others]).corpus.to_nested()[0] == expected


def test_a_fit_with_joined_elisions_keeps_them_in_new_text(tmp_path):
    texts = ["L'eau est rare et l'homme a soif"]
    cut = Cutter(splits_elisions=False).cut(texts, ["word"])
    corpus = ht.Corpus.from_texts(texts, ["doc", "word"])
    corpus = replace(corpus, tree=(corpus.tree[0], *cut.tree), text=cut.text)
    ht.Model("I-det, P-det").fit(corpus).save(tmp_path / "fit")
    new = ht.load(tmp_path / "fit").transform(["l'homme et l'eau"])
    assert new.corpus.to_nested() == [["l'homme", "l'eau"]] and not new.unknown


def test_japanese_loses_links_and_tags_and_its_english_is_cut_into_sentences():
    texts = [
        "猫が走りました<br />https://example.org/news?id=7犬も走る。",
        "The oil rose. Gas fell.",
    ]
    assert ht.Corpus.from_texts(texts).to_nested() == [
        [["猫", "走る", "犬", "走る"]],
        [["oil", "rose"], ["gas", "fell"]],
    ]
