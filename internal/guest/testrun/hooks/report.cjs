// What the hooks for Node's test runners share: the selection, and the file of events.
'use strict'
const fs = require('fs')
const path = require('path')

const dir = path.dirname(__dirname)
const settings = JSON.parse(fs.readFileSync(path.join(dir, 'settings.json'), 'utf8'))
const files = settings.only.files || []
const keys = settings.only.keys || []
const narrowed = files.length > 0 || keys.length > 0

// A test may have replaced these by the time that its result is written.
const { writeSync } = fs
const { stringify } = JSON

const relative = file => path.relative(settings.root, file)
const escape = text => text.replace(/[.*+?^${}()|[\]\\/]/g, '\\$&')

// pause says that the files which are opened from now on are only looked at. It returns the function that ends this.
function pause() {
  const file = path.join(dir, 'pauses', String(process.pid))
  fs.writeFileSync(file, '')
  return () => fs.existsSync(file) && fs.unlinkSync(file)
}

// atEnd calls a function when the process ends, after the runner's own listeners have chosen the exit code.
function atEnd(callback) {
  const plainEmit = process.emit
  let called = false
  process.emit = function (event, ...args) {
    const heard = plainEmit.call(this, event, ...args)
    if (event === 'exit' && !called) {
      called = true
      callback()
    }
    return heard
  }
}

// A Report takes the results of the one runner that is at work in this process.
class Report {
  constructor() {
    process.env.PADDOCK_INSIDE_TEST_RUNNER = '1'
    this.scratchFile = path.join(dir, 'events', `node-${process.pid}.json`)
    this.file = fs.openSync(this.scratchFile + 'l', 'a')
    this.failures = 0
  }

  event(fields) {
    writeSync(this.file, stringify(fields) + '\n')
  }

  // add takes the titles from the outermost suite to the test. A failure of a whole file has none.
  add(file, titles, status, output = '', key = titles[titles.length - 1]) {
    const suite = file ? relative(file) : ''
    // Old runners take any value for a title, and an empty one must not read as the whole file.
    const name = titles.length > 0 ? titles.map(String).join(' > ') || '(no title)' : ''
    const test = { runner: 'node', suite, file: suite, name, key: name && String(key), status, output: String(output) }
    this.event({ test })
    if (status === 'failed') this.failures++
  }

  // exitCode returns the code to end with, given the runner's own. That must have come to the end of its tests.
  exitCode(own) {
    if (own && this.failures > 0) this.event({ exit: Number(own) })
    return this.failures > 0 || narrowed ? 0 : own
  }
}

module.exports = {
  Report,
  atEnd,
  pause,
  escape,
  narrowed,
  // selectedFiles holds absolute paths, and namePattern matches the selected titles.
  selectedFiles: files.map(file => path.resolve(settings.root, file)),
  namePattern: keys.map(escape).join('|'),
  selectsFile: file => files.length === 0 || !file || files.includes(relative(file)),
  selectsKey: key => keys.length === 0 || keys.includes(key),
}
