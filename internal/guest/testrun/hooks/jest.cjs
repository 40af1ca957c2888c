// Jest and Vitest write their results to a file, in one format, when a flag asks for that.
'use strict'
const fs = require('fs')
const Module = require('module')
const { Report, atEnd, pause, escape, narrowed, selectedFiles, namePattern } = require('./report.cjs')

const statuses = { passed: 'passed', failed: 'failed' }

const hasFlag = pattern => process.argv.slice(2).some(arg => pattern.test(arg))
const needsNamePattern = () => namePattern !== '' && !hasFlag(/^(-t|--testNamePattern|--test-name-pattern)(=|$)/)

// dropFlag removes a flag from the arguments, with its value if that is a number.
function dropFlag(pattern) {
  const at = process.argv.findIndex(arg => pattern.test(arg))
  if (at >= 2) process.argv.splice(at, /^\d+$/.test(process.argv[at + 1]) ? 2 : 1)
}

// beginReport returns the file to which the runner must write.
function beginReport() {
  const report = new Report()
  atEnd(() => {
    if (!fs.existsSync(report.scratchFile)) return
    const results = JSON.parse(fs.readFileSync(report.scratchFile, 'utf8'))
    for (const file of results.testResults) addFile(report, file)
    const { added, updated } = results.snapshot || {}
    if (added > 0 || updated > 0) report.event({ problem: wroteSnapshots })
    if (!hasUnhandledError || narrowed) process.exitCode = report.exitCode(process.exitCode)
  })
  return report.scratchFile
}

const wroteSnapshots =
  'the run wrote snapshots, so it compared nothing with them; run the tests to store them, and see that they are right'

let hasUnhandledError = false

// Vitest's report leaves out an error that belongs to no test, so only its words show one beside a failed test.
function listenForUnhandledErrors() {
  const plainWrite = process.stderr.write
  process.stderr.write = function (chunk, ...rest) {
    if (/Vitest caught \d+ unhandled error/.test(String(chunk))) hasUnhandledError = true
    return plainWrite.call(this, chunk, ...rest)
  }
}

function addFile(report, file) {
  for (const test of file.assertionResults) {
    const titles = [...test.ancestorTitles.filter(Boolean), test.title]
    report.add(file.name, titles, statuses[test.status] || 'skipped', (test.failureMessages || []).join('\n'))
  }
  if (file.status === 'failed' && !file.assertionResults.some(test => test.status === 'failed')) {
    report.add(file.name, [], 'failed', file.message)
  }
}

// Jest reads every file of the project before it loads the part that runs the tests.
function pauseWhileJestCrawls() {
  const resume = pause()
  const plainLoad = Module._load
  Module._load = function (request, ...rest) {
    if (/jest-runner[^/]*\/build\/index\.js$/.test(request)) resume()
    return plainLoad.call(this, request, ...rest)
  }
}

exports.hookJest = function () {
  if (hasFlag(/^--(outputFile|listTests|showConfig|clearCache|version|help)(=|$)/)) return
  dropFlag(/^(-b|--bail(=.*)?)$/)
  dropFlag(/^--json$/)
  const flags = ['--json', `--outputFile=${beginReport()}`, '--bail=0']
  if (needsNamePattern()) flags.push(`--testNamePattern=${namePattern}`)
  if (narrowed) flags.push('--passWithNoTests')
  // The paths come first, since a flag that takes a list would take them too.
  process.argv.splice(2, 0, ...(hasFlag(/^--runTestsByPath$/) ? [] : selectedFiles.map(escape)), ...flags)
  pauseWhileJestCrawls()
}

exports.hookVitest = function () {
  if (hasFlag(/^(--outputFile(\.json)?(=|$)|(list|bench|init|--version|--help)$)/)) return
  dropFlag(/^--bail(=.*)?$/)
  const flags = ['--reporter=json', `--outputFile.json=${beginReport()}`, '--bail=0']
  if (!hasFlag(/^--reporter/)) flags.push('--reporter=default')
  if (needsNamePattern()) flags.push(`--testNamePattern=${namePattern}`)
  if (narrowed && !hasFlag(/^--passWithNoTests/)) flags.push('--passWithNoTests=true')
  const end = process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length
  process.argv.splice(end, 0, ...flags, ...selectedFiles)
  listenForUnhandledErrors()
}
