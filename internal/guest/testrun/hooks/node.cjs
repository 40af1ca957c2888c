// Node loads this before every program. If that is a test runner, it is made to report each test.
'use strict'

function mainFile() {
  try {
    return require('fs').realpathSync(process.argv[1])
  } catch (error) {
    return String(process.argv[1])
  }
}

function start() {
  if (process.env.PADDOCK_INSIDE_TEST_RUNNER) {
    // Node's own runner starts one process for each test file.
    if (process.env.PADDOCK_NODE_TEST_PARENT === 'next') process.env.PADDOCK_NODE_TEST_PARENT = String(process.pid)
    if (process.env.PADDOCK_NODE_TEST_PARENT === String(process.ppid)) require('./nodetest.cjs').leaveUnlessSelected()
    return
  }
  const main = mainFile()
  if (process.execArgv.includes('--test')) {
    require('./nodetest.cjs').runAgainWithReporter()
  } else if (/\/(jest|jest-cli)\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/.test(main)) {
    require('./jest.cjs').hookJest()
  } else if (/\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/.test(main)) {
    require('./jest.cjs').hookVitest()
  } else if (/\/mocha\/(bin\/_?mocha(\.c?js)?|lib\/cli\/cli\.c?js)$/.test(main)) {
    require('./mocha.cjs').hookMocha()
  } else if (/\/node_modules\/(eslint|prettier|standard|xo|oxlint|@biomejs\/biome)\/(bin|cli|dist)/.test(main)) {
    const { atEnd, pause } = require('./report.cjs')
    atEnd(pause())
  }
}

if (require('worker_threads').isMainThread) start()
