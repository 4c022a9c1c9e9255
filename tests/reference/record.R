# Shared by the scripts in this folder, each of which writes NAME.json from R's own results.
# Run one from this folder: Rscript core.R
catalogue <- readLines("../../data/datasets.toml")

# A bundled data set, as sr.dataset() gives it.
dataset <- function(name) {
  entry <- catalogue[-seq_len(match(sprintf("[%s]", name), catalogue))]
  entry <- entry[cumsum(entry == "") == 0]
  d <- read.csv(sprintf("../../data/%s.csv", name), row.names = if (any(startsWith(entry, "labels"))) 1)
  for (line in grep("^factors", entry, value = TRUE)) {
    words <- scan(text = gsub("^factors\\.|[],=[]", " ", line), what = "", quiet = TRUE)
    d[[words[1]]] <- factor(d[[words[1]]], words[-1])
  }
  d
}

recorded <- list()

# Keep named results under a key. Matrices and frames are flattened row by row.
record <- function(key, ...) {
  flat <- function(x) if (is.null(dim(x))) unname(x) else c(t(as.matrix(x)))
  recorded[[key]] <<- lapply(list(...), flat)
}

save_as <- function(name) {
  lines <- vapply(names(recorded), function(key) paste0(
    jsonlite::toJSON(key, auto_unbox = TRUE), ": ",
    jsonlite::toJSON(recorded[[key]], digits = I(15), na = "null")), "")
  writeLines(c("{", paste(lines, collapse = ",\n"), "}"), paste0(name, ".json"), useBytes = TRUE)
}
