"""Topic models of words and phrases, fitted by sampling."""
