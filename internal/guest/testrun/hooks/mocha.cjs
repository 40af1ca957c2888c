// Mocha has one reporter at a time, which stays the user's. So this listens to its runner directly.
'use strict'
const EventEmitter = require('events')
const { inspect } = require('util')
const { Report, atEnd, selectsFile, selectsKey } = require('./report.cjs')

// prepare removes the tests that are not selected, and keeps a failure from ending the run.
function prepare(suite) {
  suite._bail = false
  suite.tests = suite.tests.filter(test => selectsFile(test.file) && selectsKey(test.title))
  suite.suites.forEach(prepare)
}

function describeError(error) {
  const values = error && error.showDiff ? `\nactual: ${inspect(error.actual)}\nexpected: ${inspect(error.expected)}` : ''
  return String((error && error.stack) || error) + values
}

function listen(runner) {
  const report = new Report()
  const ended = new Set()
  const add = (test, status, output) => {
    const file = test.file || (test.parent && test.parent.file)
    // A hook that fails takes the tests after it along. An error that comes after its test has ended counts against the file too.
    const isTest = test.type !== 'hook' && file && !ended.has(test)
    ended.add(test)
    const titles = typeof test.titlePath === 'function' ? test.titlePath() : [test.title]
    report.add(file, isTest ? titles : [], status, isTest ? output : `${titles.join(' > ')}\n${output}`)
  }
  runner.on('pass', test => add(test, 'passed'))
  runner.on('pending', test => add(test, 'skipped'))
  runner.on('fail', (test, error) => add(test, 'failed', describeError(error)))
  runner.on('end', () => atEnd(() => (process.exitCode = report.exitCode(process.exitCode))))
  prepare(runner.suite)
}

exports.hookMocha = function () {
  const plainEmit = EventEmitter.prototype.emit
  EventEmitter.prototype.emit = function emit(event, ...args) {
    if (event === 'start' && this.suite && typeof this.grep === 'function') {
      if (EventEmitter.prototype.emit === emit) EventEmitter.prototype.emit = plainEmit
      if (!process.env.PADDOCK_INSIDE_TEST_RUNNER) listen(this)
    }
    return plainEmit.call(this, event, ...args)
  }
}
