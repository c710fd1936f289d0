"""How a notebook shows our objects."""


class Displayed:
    def _repr_html_(self) -> str:
        from hiertopics.report.page import as_html  # loads the plotting library

        return as_html(self)
