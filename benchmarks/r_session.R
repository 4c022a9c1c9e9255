# Runs each script whose name arrives on standard input, and answers with a line.
.workspaces <- list()
.now <- function() as.numeric(Sys.time())

# A list of what `work` returns in a child process, or NULL if it is stopped after `limit` seconds.
.within <- function(limit, work) {
  child <- parallel::mcparallel(list(work()), mc.set.seed = FALSE)
  found <- parallel::mccollect(child, wait = FALSE, timeout = limit)[[1]]
  if (is.null(found)) {
    tools::pskill(child$pid, tools::SIGKILL)
    parallel::mccollect(child)
  }
  if (inherits(found, "try-error")) stop(attr(found, "condition"))
  found
}

# The data and the fit are global, where update() and the packages that call it look for them.
.prepare <- function(name, data, setup, limit) {
  d <<- data
  fit <- if (is.null(setup)) list(NULL) else .within(limit, function() eval(setup, globalenv()))
  .workspaces[[name]] <<- list(d = data, m = fit[[1]])
  length(fit)
}

# A time limit cannot stop compiled code, so a `rigid` job is first tried in a child. It is not
# timed there, where R is up to three times slower. The rule for repeats is that of Pace.
.time <- function(name, job, answer, seconds, limit, rigid) {
  list2env(.workspaces[[name]], globalenv())
  set.seed(1)
  if (rigid && is.null(.within(limit + 0.3, function() { job(); TRUE }))) return(NULL)
  began <- .now()
  # Compiled code notices the limit late, or turns it into an interrupt.
  result <- tryCatch({
    setTimeLimit(elapsed = limit); value <- job(); setTimeLimit(); value
  }, error = identity, interrupt = identity)
  setTimeLimit()
  times <- .now() - began
  if (times >= limit) return(NULL)
  if (inherits(result, "error")) stop(result)
  if (times <= 10 * seconds) {
    times <- c()
    while (sum(times) < seconds * if (length(times) < 3) 4 else 1) {
      began <- .now(); job(); times <- c(times, .now() - began)
    }
  }
  c(1000 * median(times), as.numeric(answer(result)))
}

.input <- file("stdin", "r")
while (length(.script <- readLines(.input, 1))) {
  sink(nullfile())
  .reply <- tryCatch({
    writeBin(as.numeric(source(.script)$value), "reply")
    "done"
  }, error = function(error) gsub("\n", " ", conditionMessage(error)))
  sink()
  cat("\nreply:", .reply, "\n")
  flush(stdout())
}
