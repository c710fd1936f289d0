"""A folder of text to printed topics, as each peer's users would write it.

python scripts/peer_pipelines.py PEER FOLDER TOPICS PASSES
"""

import sys
from collections.abc import Iterable
from pathlib import Path

Topics = Iterable[Iterable[str]]


def sklearn(texts: list[str], topics: int, passes: int) -> Topics:
    from sklearn.decomposition import LatentDirichletAllocation
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(stop_words="english", min_df=3, token_pattern=r"[a-z]{2,}")
    model = LatentDirichletAllocation(topics, max_iter=passes, n_jobs=-1, random_state=0)
    model.fit(vectorizer.fit_transform(texts))
    return vectorizer.get_feature_names_out()[(-model.components_).argsort()[:, :10]]


def gensim(texts: list[str], topics: int, passes: int) -> Topics:
    from gensim.corpora import Dictionary
    from gensim.models import LdaMulticore
    from gensim.parsing.preprocessing import STOPWORDS
    from gensim.utils import simple_preprocess

    docs = [[word for word in simple_preprocess(text) if word not in STOPWORDS] for text in texts]
    words = Dictionary(docs)
    words.filter_extremes(no_below=3)
    bags = [words.doc2bow(doc) for doc in docs]
    model = LdaMulticore(bags, topics, words, passes=passes, random_state=0)
    return ([word for word, _ in model.show_topic(topic)] for topic in range(topics))


def tomotopy(texts: list[str], topics: int, passes: int) -> Topics:
    import tomotopy as tp

    stop = set(Path("stop-words").read_text().split())  # it has no list of its own
    corpus = tp.utils.Corpus(
        tp.utils.SimpleTokenizer(), stopwords=lambda word: word in stop or not word.isalpha()
    )
    corpus.process(texts)
    model = tp.LDAModel(k=topics, min_df=3, corpus=corpus, seed=0)
    model.train(passes)
    return ([word for word, _ in model.get_topic_words(topic)] for topic in range(topics))


if __name__ == "__main__":
    peer, folder, topics, passes = sys.argv[1:]
    texts = [path.read_text() for path in Path(folder).iterdir()]
    pipeline = {"sklearn": sklearn, "gensim": gensim, "tomotopy": tomotopy}[peer]
    for number, top in enumerate(pipeline(texts, int(topics), int(passes))):
        print(f"{number} ", *top)
