"""Find out whether nested data wants a mixture, LDA, an HMM or a hybrid."""

# Names load on first use, so that `hiertopics --help` does not wait for JAX.
lazy from hiertopics import plot, testing, zoo
lazy from hiertopics.bayes.program import NumPyroModel
lazy from hiertopics.blocks.protocol import Block
lazy from hiertopics.cache import enable_compilation_cache
lazy from hiertopics.data.corpus import Corpus
lazy from hiertopics.data.readers.files import read
lazy from hiertopics.errors import InputError
lazy from hiertopics.inference.answers import Prediction
lazy from hiertopics.inference.fit import Fit
lazy from hiertopics.inference.model import Model
lazy from hiertopics.inference.sampling import Sample
lazy from hiertopics.loading import load
lazy from hiertopics.phrases.branching import BranchingRule
lazy from hiertopics.phrases.collocation import CollocationRule
lazy from hiertopics.phrases.lexicon import Phrases
lazy from hiertopics.report.exports import to_frame, to_pyldavis
lazy from hiertopics.report.page import write_report
lazy from hiertopics.selection.result import SearchResult
lazy from hiertopics.selection.searching import search
lazy from hiertopics.topics.fit import TopicFit
lazy from hiertopics.topics.models import GibbsLDA, PhraseLDA
lazy from hiertopics.topics.phrase_fit import PhraseFit
lazy from hiertopics.transformer import TopicTransformer as TopicTransformer

__all__ = [
    "Block",
    "BranchingRule",
    "CollocationRule",
    "Corpus",
    "Fit",
    "GibbsLDA",
    "InputError",
    "Model",
    "NumPyroModel",
    "PhraseFit",
    "PhraseLDA",
    "Phrases",
    "Prediction",
    "Sample",
    "SearchResult",
    "TopicFit",
    "enable_compilation_cache",
    "load",
    "plot",
    "read",
    "search",
    "testing",
    "to_frame",
    "to_pyldavis",
    "write_report",
    "zoo",
]
