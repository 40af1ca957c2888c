// This file keeps the tasks' Go code out of Paddock's own module.
module example.com/evals
