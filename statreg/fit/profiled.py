"""The verb that follows from a fit's profile traces."""

import abc
from collections.abc import Sequence

import numpy as np
import pandas as pd

from statreg.errors import StatregError, check_share, public, suggestion
from statreg.fit.wald import Wald
from statreg.frame.labels import unused_name
from statreg.inference.profile import Trace


class Profiled(Wald):
    """A fit with a `profile_trace` for each coefficient."""

    @abc.abstractmethod
    def profile_trace(self, name: str, level: float = 0.99) -> Trace:
        """One coefficient's profile: its `values`, the signed root `tau`, and every `coef`."""

    @public
    def profile(
        self, terms: str | Sequence[str] | None = None, level: float = 0.99
    ) -> pd.DataFrame:
        """Profile traces: `term`, its held `value`, the signed root `tau`, and the coefficients.

        >>> fit = sr.glm("am ~ wt", sr.dataset("mtcars"), family="binomial")
        >>> fit.profile("wt", level=0.95).value.iloc[[0, -1]].round(2).tolist()
        [-7.7, -1.83]
        """
        check_share("level", level)
        names = self.estimates.names
        if terms is None:
            terms = [names[place] for place in np.flatnonzero(np.isfinite(self.estimates.values))]
        if not len(terms):
            raise StatregError("There is no finite coefficient to profile.")
        parts = []
        for name in [terms] if isinstance(terms, str) else terms:
            if name not in names:
                raise StatregError(f"There is no coefficient {name!r}.{suggestion(name, names)}")
            values, tau, coef = self.profile_trace(name, level)
            keys = pd.DataFrame({"term": name, "value": values, "tau": tau})
            headings = [unused_name(one, keys) for one in names]
            parts.append(keys.join(pd.DataFrame(coef[:, : len(names)], columns=headings)))
        return pd.concat(parts, ignore_index=True)
