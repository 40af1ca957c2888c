// Node's own runner takes its reporters only from its command line. So it is started again, with this file as one more.
'use strict'
const { fileURLToPath } = require('url')
const { inspect } = require('util')
const { Report, atEnd, namePattern, selectsFile } = require('./report.cjs')

const pathOf = file => (file && file.startsWith('file:') ? fileURLToPath(file) : file)

async function* reporter(events) {
  const report = new Report()
  // under holds the tests and suites that have started, from the outermost on. Each ends after all that is in it.
  let under = []
  const ended = []
  const printed = new Map()
  for await (const { type, data } of events) {
    if (type === 'test:start') under = [...under.slice(0, data.nesting), { name: data.name }]
    if (type === 'test:stderr') printed.set(data.file, ((printed.get(data.file) || '') + data.message).slice(-20000))
    if ((type === 'test:pass' || type === 'test:fail') && under[data.nesting]) {
      under[data.nesting].isSuite = data.details.type === 'suite'
      ended.push({ data, path: under.slice(0, data.nesting + 1) })
    }
  }
  for (const { data, path } of ended) add(report, data, path, printed)
  atEnd(() => (process.exitCode = report.exitCode(process.exitCode)))
}

function add(report, data, path, printed) {
  const { error, type } = data.details
  const file = pathOf(data.file)
  const isFile = data.nesting === 0 && /\.[cm]?[jt]sx?$/.test(data.name) && String(file).endsWith(data.name)
  // A test fails with its subtests. Only those are named, so that one of them can be a known failure.
  const hasFailed = error !== undefined && error.failureType !== 'subtestsFailed'
  const output = hasFailed ? inspect(error.cause || error) : ''
  if (isFile || type === 'suite') {
    if (hasFailed) report.add(file, [], 'failed', (printed.get(data.name) || printed.get(file) || '') + output)
    return
  }
  const titles = path.map(entry => entry.name)
  const outermostTest = path.find(entry => !entry.isSuite).name
  let status = hasFailed ? 'failed' : 'passed'
  if (data.skip !== undefined || data.todo !== undefined) status = 'skipped'
  report.add(file, titles, status, output, outermostTest)
}

reporter.runAgainWithReporter = function () {
  if (parseInt(process.versions.node) < 20) return // its events do not say where a test is
  const given = [...process.execArgv, ...(process.env.NODE_OPTIONS || '').split(' ')]
  const count = flag => given.filter(arg => arg === flag || arg.startsWith(flag + '=')).length
  // Each reporter needs a destination, once there are two.
  const flags = []
  if (count('--test-reporter') === 0) flags.push('--test-reporter=spec')
  if (count('--test-reporter-destination') === 0) flags.push('--test-reporter-destination=stdout')
  flags.push(`--test-reporter=${__filename}`, '--test-reporter-destination=stdout')
  if (namePattern !== '' && count('--test-name-pattern') === 0) flags.push(`--test-name-pattern=/${namePattern}/`)
  const env = { ...process.env, PADDOCK_INSIDE_TEST_RUNNER: '1', PADDOCK_NODE_TEST_PARENT: 'next' }
  const args = [...process.execArgv, ...flags, ...process.argv.slice(1)]
  const ended = require('child_process').spawnSync(process.execPath, args, { stdio: 'inherit', env })
  process.exit(ended.status === null ? 1 : ended.status)
}

// leaveUnlessSelected is for the process of one test file.
reporter.leaveUnlessSelected = function () {
  if (!selectsFile(process.argv[1])) process.exit(0)
}

module.exports = reporter
