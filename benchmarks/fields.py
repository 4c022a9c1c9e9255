"""How often nls, without starts, fits curves from many fields in their own units.

usage: fields.py [RUNS] [SEED] [WORD]

Each run moves the typical parameters by about a tenth, and draws a design and noise. The reference
is scipy's least_squares, started at the truth. WORD picks the curves whose name has it.
"""

import sys
import time
import warnings
from typing import Any

import numpy as np
from scipy import optimize, special

import statreg as sr

FUNCTIONS = {
    name: getattr(np, name)
    for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tanh", "cosh", "sinh", "abs", "pi")
} | {"pnorm": special.ndtr, "erf": special.erf, "erfc": special.erfc, "atan": np.arctan,
     "plogis": special.expit, "gamma": special.gamma, "pmax": np.maximum, "pmin": np.minimum}  # fmt: skip

# A mean, its typical parameters, and each predictor's range: "~" spreads it on the log scale.
CURVES = {
    "oral dose with a lag": ("D*ka/(ka - ke)*(exp(-ke*pmax(t - lag, 0)) - exp(-ka*pmax(t - lag, 0)))", "D=2400 ka=.02 ke=.002 lag=25", "t=~5:1440"),
    "three compartments": ("A*exp(-a*t) + B*exp(-b*t) + C*exp(-c*t)", "A=8e4 a=.5 B=1.5e4 b=.04 C=4e3 c=.002", "t=~.2:1500"),
    "two compartments, oral": ("A*exp(-a*t) + B*exp(-b*t) - (A + B)*exp(-k*t)", "A=.05 a=.6 B=.012 b=.05 k=3", "t=~.05:48"),
    "infusion": ("500/CL*(1 - exp(-CL/V*pmin(t, 2)))*exp(-CL/V*pmax(t - 2, 0))", "CL=12 V=45", "t=.1:24"),
    "transit absorption": ("A*(k*t)^n*exp(-k*t)/gamma(n + 1) + c", "A=3e-4 k=1.5 n=4 c=1e-6", "t=.1:12"),
    "five-parameter logistic": ("d + (a - d)/(1 + (x/c)^b)^g", "d=3.2 a=.05 c=2e-9 b=1.3 g=.6", "x=~1e-12:1e-5"),
    "five-parameter logistic, logs": ("b + (t - b)/(1 + 10^((m - x)*h))^s", "b=200 t=48000 m=-7.2 h=1.1 s=2.5", "x=-10:-4"),
    "biphasic response": ("b + f/(1 + 10^(m - x)) + g/(1 + 10^(n - x))", "b=5 f=40 m=-9 g=55 n=-6", "x=-11:-4"),
    "bell-shaped response": ("b + a/((1 + (e/x)^h)*(1 + (x/i)^j))", "b=3 a=90 e=1e-8 h=1.2 i=3e-5 j=1.5", "x=~1e-10:1e-3"),
    "pseudo-Voigt peak": ("c + a*(e/(1 + ((x - m)/w)^2) + (1 - e)*exp(-log(2)*((x - m)/w)^2))", "c=300 a=9000 e=.4 m!=1582 w=9", "x=1500:1700"),
    "two Lorentzians": ("c + d*x + a/((x - m)^2 + w^2) + b/((x - n)^2 + v^2)", "c=10 d=.01 a=9e4 m!=1350 w=20 b=4e4 n!=1590 v=11", "x=1100:1800"),
    "tailed peak": ("a*exp(s^2/(2*u^2) - (t - m)/u)*erfc((s/u - (t - m)/s)/sqrt(2))", "a=4e5 s=.05 u=.12 m!=7.4", "t=6.8:8.6"),
    "Fano resonance": ("a*(q + (x - m)/w)^2/(1 + ((x - m)/w)^2) + c", "a=.2 q=2.5 m!=60.15 w=.02 c=1", "x=59.9:60.4"),
    "resonance": ("a/sqrt((w^2 - f^2)^2 + (g*f)^2)", "a=4e9 w=32000 g=900", "f=2e4:5e4"),
    "diffraction": ("c + a*(sin(k*(x - m))/(k*(x - m)))^2", "c=.02 a=1 k=2500 m=3e-4", "x=-.005:.005"),
    "ring-down": ("a*exp(-t/u)*sin(2*pi*f*t + p) + c + d*t", "a=.003 u=2e-6 f=4.4e6 p=1 c=.01 d=100", "t=0:5e-6"),
    "beats": ("c + a*exp(-(t/u)^2)*cos(w*t + p)*cos(v*t)", "c=.5 a=.4 u=900 w=.11 p=.5 v=.009", "t=0:1500"),
    "step response": ("K*(1 - exp(-z*w*t)*sin(w*sqrt(1 - z^2)*t + p)/sqrt(1 - z^2))", "K=24 z=.15 w=380 p=1.4", "t=0:.08"),
    "seasons and a trend": ("a + b*exp(k*(t - 1960)) + c*sin(2*pi*t/T + p)", "a=260 b=55 k=.016 c=3 T!=1 p=.6", "t=1960:1990"),
    "Sips isotherm": ("q*(K*p)^n/(1 + (K*p)^n)", "q=.004 K=2e-5 n=.7", "p=~100:1e6"),
    "Toth isotherm": ("q*K*p/(1 + (K*p)^n)^(1/n)", "q=6 K=3e-4 n=.55", "p=~10:1e6"),
    "Redlich-Peterson isotherm": ("K*c/(1 + a*c^b)", "K=25 a=.4 b=.85", "c=~.1:500"),
    "GAB isotherm": ("m*C*K*a/((1 - K*a)*(1 - K*a + C*K*a))", "m=.07 C=15 K=.75", "a=.05:.92"),
    "two-site Langmuir": ("q*b*p/(1 + b*p) + r*d*p/(1 + d*p)", "q=2 b=.02 r=4 d=1e-4", "p=~1:1e5"),
    "Dubinin isotherm": ("W*exp(-(log(1/p)/E)^n)", "W=.45 E=7 n=2.2", "p=~1e-7:.3"),
    "Baranyi growth": ("y0 + m*(t + log(exp(-m*t) + exp(-h) - exp(-m*t - h))/m) - log(1 + (exp(m*t + log(exp(-m*t) + exp(-h) - exp(-m*t - h))) - 1)/exp(ym - y0))", "y0=7 m=.012 h=3 ym=21", "t=0:2200"),
    "Preece-Baines growth": ("h - 2*(h - g)/(exp(s*(t - u)) + exp(r*(t - u)))", "h!=175 g!=162 s=.11 u=14 r=1.2", "t=2:20"),
    "seasonal von Bertalanffy": ("L*(1 - exp(-K*(t - z) - C*K/(2*pi)*sin(2*pi*(t - s))))", "L=820 K=.4 z=-.2 C=.8 s=.2", "t=.2:6"),
    "Morgan-Mercer-Flodin growth": ("(a*b + c*t^d)/(b + t^d)", "a=30 b=4e5 c=4200 d=2.6", "t=1:600"),
    "Bass diffusion": ("m*(p + q)^2/p*exp(-(p + q)*t)/(1 + q/p*exp(-(p + q)*t))^2", "m=4e7 p=.008 q=.42", "t=1:25"),
    "double logistic by year": ("a/(1 + exp(-r*(t - m))) + b/(1 + exp(-s*(t - n)))", "a=9e7 r=.06 m!=1890 b=2e8 s=.08 n!=1985", "t=1800:2040"),
    "Siler mortality": ("log(a*exp(-b*x) + c + d*exp(e*x))", "a=.02 b=1.1 c=4e-4 d=2e-5 e=.1", "x=0:95"),
    "psychometric Weibull": ("g + (1 - g - l)*(1 - exp(-(x/a)^b))", "g=.5 l=.03 a=.012 b=3", "x=~.002:.06"),
    "psychometric probit": ("g + (1 - g - l)*pnorm((x - m)/s)", "g=.04 l=.03 m=520 s=45", "x=300:800"),
    "tuning curve": ("c + a*exp(k*(cos((x - m)*pi/180) - 1))", "c=4 a=38 k=5 m=230", "x=0:360"),
    "probability weighting": ("d*p^g/(d*p^g + (1 - p)^g)", "d=.77 g=.44", "p=.01:.99"),
    "rational, 2 over 3": ("(a + b*x + c*x^2)/(1 + d*x + e*x^2 + f*x^3)", "a=1 b=-.02 c=4e-4 d=-.01 e=1e-4 f=1e-6", "x=0:400"),
    "Sellmeier": ("sqrt(1 + B*x^2/(x^2 - C) + D*x^2)", "B=1.26 C=9e3 D=-1e-8", "x=250:2000"),
    "Antoine": ("10^(A - B/(C + T))", "A!=8.07 B!=1730 C!=233", "T=1:100"),
    "Vogel-Fulcher": ("A + B/(T - T0)", "A=-2.6 B=4300 T0=520", "T=780:1700"),
    "Arrhenius": ("A*exp(-E/(8.314*T))", "A=3e11 E=85000", "T=300:380"),
    "Carreau-Yasuda": ("log(i + (z - i)*(1 + (l*x)^a)^((n - 1)/a))", "i=.0035 z=.16 l=8 a=.64 n=.21", "x=~.001:1e4"),
    "Morse potential": ("D*(1 - exp(-a*(r - e)))^2 + c", "D=7e-19 a=1.9e10 e=7.4e-11 c=-7e-19", "r=4.5e-11:3e-10"),
    "melting curve": ("(f + g*T + (u + v*T)*exp(H*(1/m - 1/T)))/(1 + exp(H*(1/m - 1/T)))", "f=-20 g=.01 u=-6 v=.005 H=45000 m!=331", "T=290:365"),
    "Sharpe-Schoolfield": ("r*exp(E*11605*(1/293 - 1/T))/(1 + exp(H*11605*(1/h - 1/T)))", "r=.4 E=.65 H=3.5 h!=308", "T=278:320"),
    "Nelson-Siegel": ("a + b*(1 - exp(-t/u))/(t/u) + c*((1 - exp(-t/u))/(t/u) - exp(-t/u))", "a=.045 b=-.02 c=.04 u=700", "t=~30:10950"),
    "critical power law": ("a*(c - T)^b", "a=120 c!=631 b=.36", "T=500:625"),
    "diffusion in a spot": ("1 + 1/(N*(1 + t/d)*sqrt(1 + t/(25*d)))*(1 + F*exp(-t/u))", "N=6 d=2e-4 F=.3 u=3e-6", "t=~1e-7:1"),
    "mixed inhibition": ("V*s/(K*(1 + i/a) + s*(1 + i/b))", "V=3e-7 K=4e-5 a=2e-8 b=1e-7", "s=~2e-6:1e-3 i=~1e-9:1e-6"),
    "CES production": ("A*(d*K^(-r) + (1 - d)*L^(-r))^(-v/r)", "A=30 d=.6 r=.5 v=.95", "K=~1e3:1e6 L=~200:1e5"),
    "scaling law": ("E + A/N^a + B/D^b", "E=1.7 A=406 a=.34 B=410 b=.28", "N=~1e7:1e11 D=~1e8:1e12"),
    "tilted spot": ("c + a*exp(-((x - m)^2/s^2 + (z - n)^2/t^2 + r*(x - m)*(z - n)))", "c=100 a=3000 m!=512 s=6 n!=300 t=9 r=.01", "x=490:540 z=275:320"),
    "source from ranges": ("t0 + sqrt((x - a)^2 + (z - b)^2 + h^2)/v", "t0=12 a!=503000 b!=4102000 h=8000 v=5800", "x=47e4:53e4 z=407e4:413e4"),
    "light and temperature": ("P*(1 - exp(-a*I/P))*exp(-((T - o)/w)^2) - R*Q^((T - 20)/10)", "P=22 a=.06 o=27 w=12 R=2 Q=2.1", "I=0:2000 T=5:42"),
    "ground motion": ("a + b*M - c*log(R + d*exp(e*M))", "a=-2.6 b=1.1 c=1.7 d=.2 e=.65", "M=4:8 R=~1:300"),
    "two tanh units": ("c + a*tanh(b*x + d*z + e) + f*tanh(g*x + h*z + i)", "c=1 a=2 b=.01 d=-30 e=-1 f=-1.5 g=.006 h=50 i=-4", "x=0:400 z=0:.1"),
}  # fmt: skip


def column(span: str, count: int, even: bool, random: np.random.Generator) -> Any:
    low, high = map(float, span.lstrip("~").split(":"))
    shares = np.linspace(0, 1, count) if even else random.random(count)
    return low * (high / low) ** shares if "~" in span else low + (high - low) * shares


def trial(mean: str, typical: str, spans: str, random: np.random.Generator) -> tuple[str, float]:
    """One run's verdict, and the seconds that nls took. A "!" keeps a parameter where it is."""
    count, ranges = (
        int(random.choice([6 * len(typical.split()), 300, 1500])),
        dict(one.split("=") for one in spans.split()),
    )
    even = len(ranges) == 1 and random.random() < 0.5
    data = {name: column(span, count, even, random) for name, span in ranges.items()}
    pairs = [one.split("=") for one in typical.split()]
    truth = {k.rstrip("!"): float(v) * random.lognormal(0, 0.08 * ("!" not in k)) for k, v in pairs}
    code = compile(mean.replace("^", "**"), "mean", "eval")

    def at(factors: Any) -> Any:
        values = {name: one * by for (name, one), by in zip(truth.items(), factors, strict=True)}
        return eval(code, FUNCTIONS, data | values)

    y = at(np.ones(len(truth)))
    noise = np.ptp(y) * 10 ** random.uniform(-3, -1.5)
    y = y + random.normal(0, noise, count)
    reference = optimize.least_squares(
        lambda factors: np.nan_to_num((at(factors) - y) / noise, nan=1e6),
        np.ones(len(truth)), xtol=1e-12, ftol=1e-12,
    )  # fmt: skip
    began = time.process_time()
    try:
        fit = sr.nls(f"response ~ nl({mean})", data | {"response": y})
        good = fit.deviance() / noise**2 <= 2 * reference.cost * (1 + 1e-6)
        verdict = "as good" if good else "worse"
    except sr.FitError:
        # Where the reference runs off as well, there is no optimum to be found.
        verdict = "refused" if np.abs(np.log10(np.abs(reference.x))).max() < 2 else "no optimum"
    return verdict, time.process_time() - began


def main(runs: str = "10", seed: str = "1", word: str = "") -> None:
    warnings.simplefilter("ignore")
    every = []
    for name, curve in CURVES.items():
        if word in name:
            seeds = ([int(seed), len(name), run] for run in range(int(runs)))
            found = [trial(*curve, np.random.default_rng(one)) for one in seeds]
            faults = [f"{run} {one}" for run, (one, _) in enumerate(found) if one != "as good"]
            took = 1000 * np.median([seconds for _, seconds in found])
            print(
                f"{len(found) - len(faults):4}/{runs} {took:5.0f} ms  {name}  {', '.join(faults)}",
                flush=True,
            )
            every += [verdict for verdict, _ in found]
    print({one: every.count(one) for one in dict.fromkeys(every)})


if __name__ == "__main__":
    main(*sys.argv[1:])
