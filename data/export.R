# Writes the CSV files and datasets.toml from the R packages that publish the data.
# Run from this folder: Rscript export.R
from <- function(package, name) {
  found <- new.env()
  data(list = name, package = package, envir = found)
  as.data.frame(found[[name]])
}
toml <- character()
quoted <- function(x) paste0('"', x, '"', collapse = ", ")
add <- function(name, package, original, title, source, labels = NULL, change = identity) {
  d <- change(from(package, original))
  entry <- c(sprintf("[%s]", name), paste("title =", quoted(title)),
             paste("source =", quoted(sprintf("%s. Via R's %s::%s.", source, package, original))))
  if (!is.null(labels)) {
    d <- cbind(setNames(data.frame(rownames(d)), labels), d)
    entry <- c(entry, paste("labels =", quoted(labels)))
  }
  for (column in names(d)[sapply(d, is.factor)])
    entry <- c(entry, sprintf('factors."%s" = [%s]', column, quoted(levels(d[[column]]))))
  toml <<- c(toml, entry, "")
  write.csv(d, paste0(name, ".csv"), row.names = FALSE, quote = FALSE, na = "")
}
add("airquality", "datasets", "airquality", "Daily ozone and weather in New York, 1973, with gaps",
    "Chambers, Cleveland, Kleiner and Tukey (1983), Graphical Methods for Data Analysis")
add("anscombe", "datasets", "anscombe", "Four data sets with the same regression line",
    "Anscombe (1973), The American Statistician 27, 17-21")
add("birthwt", "MASS", "birthwt", "Risk factors for low birth weight in 189 births",
    "Hosmer and Lemeshow (1989), Applied Logistic Regression")
add("cars", "datasets", "cars", "Speed and stopping distance of 50 cars in the 1920s",
    "Ezekiel (1930), Methods of Correlation Analysis")
add("dnase", "datasets", "DNase", "Optical density against concentration in 11 runs of an assay",
    "Davidian and Giltinan (1995), Nonlinear Models for Repeated Measurement Data",
    change = function(d) transform(d, Run = factor(as.integer(as.character(Run)))))
add("engel", "quantreg", "engel", "Income and food expenditure of 235 Belgian households",
    "Engel (1857), as given by Koenker and Bassett (1982), Econometrica 50, 43-61")
add("galton", "psychTools", "galton", "Heights of 928 children and their mid-parents, in inches",
    "Galton (1886), Journal of the Anthropological Institute 15, 246-263")
add("iris", "datasets", "iris", "Sepals and petals of 150 irises of three species",
    "Anderson (1935); Fisher (1936), Annals of Eugenics 7, 179-188")
add("mcycle", "MASS", "mcycle", "Head acceleration in a simulated motorcycle crash",
    "Silverman (1985), Journal of the Royal Statistical Society B 47, 1-52")
add("menarche", "MASS", "menarche", "Girls in Warsaw who had reached menarche, by age",
    "Milicer and Szczotka (1966), Human Biology 38, 199-203")
add("mtcars", "datasets", "mtcars", "Fuel use and design of 32 cars, from Motor Trend, 1974",
    "Henderson and Velleman (1981), Biometrics 37, 391-411", labels = "model")
add("oils", "modeldata", "oils", "Fatty acids in 96 vegetable oils of seven kinds",
    "Brodnjak-Voncina, Kodba and Novic (2005), Chemometrics and Intelligent Laboratory Systems 75, 31-43")
add("penicillin", "lme4", "Penicillin", "Inhibition zones of six penicillin samples on 24 plates",
    "Davies and Goldsmith (1972), Statistical Methods in Research and Production")
add("puromycin", "datasets", "Puromycin", "Enzyme reaction rate against substrate concentration",
    "Treloar (1974), in Bates and Watts (1988), Nonlinear Regression Analysis and Its Applications")
add("quine", "MASS", "quine", "Days absent from school of 146 children in New South Wales",
    "Quine, in Aitkin (1978), Journal of the Royal Statistical Society A 141, 195-223")
add("savings", "datasets", "LifeCycleSavings", "Savings rates of 50 countries, 1960 to 1970",
    "Sterling (1977), in Belsley, Kuh and Welsch (1980), Regression Diagnostics", labels = "country")
add("sleepstudy", "lme4", "sleepstudy", "Reaction times of 18 people over days of short sleep",
    "Belenky and others (2003), Journal of Sleep Research 12, 1-12")
add("trees", "datasets", "trees", "Girth, height and volume of 31 black cherry trees",
    "Ryan, Joiner and Ryan (1976), The Minitab Student Handbook")
add("warpbreaks", "datasets", "warpbreaks", "Breaks in yarn by wool and tension",
    "Tippett (1950), Technological Applications of Statistics")
writeLines(head(toml, -1), "datasets.toml")
