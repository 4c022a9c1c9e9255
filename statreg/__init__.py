"""Formula-driven statistical modelling in the R style.

>>> import statreg as sr
>>> fit = sr.lm("mpg ~ wt + I(hp**2)", sr.dataset("mtcars"))
>>> round(sr.summary(fit).r_squared, 3)
0.802
"""

from statreg.bundled import *
from statreg.errors import DataError as DataError
from statreg.errors import FitError as FitError
from statreg.errors import FormulaError as FormulaError
from statreg.errors import StatregError as StatregError
from statreg.errors import StatregWarning as StatregWarning
from statreg.files import *
from statreg.models.estimate import estimate as estimate
from statreg.models.glm import *
from statreg.models.lm import lm as lm
from statreg.models.lmer import *
from statreg.models.multinom import *
from statreg.models.nls import *
from statreg.models.pca import pca as pca
from statreg.models.rq import *
from statreg.models.smoothers import *
from statreg.verbs.classes import *
from statreg.verbs.curves import *
from statreg.verbs.design import *
from statreg.verbs.inference import *
from statreg.verbs.influence import *
from statreg.verbs.plots import *
from statreg.verbs.results import *
from statreg.verbs.terms import *

__version__ = "0.1.0"
