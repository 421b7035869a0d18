// Tells `aim live` where the chat stands, and opens the copy that it names.
import { launcher } from './launcher.js'

// A timer stands still while a laptop sleeps, so a long wait is made of short ones.
const LONGEST_TIMER_MS = 2000
// Claude Code adds this to a chat that ends with a marker, and may save it only with the next prompt.
const FILLER = 'No response requested.'

let interactive = false
let due = false // `aim live` is to be asked
let moved = false // a turn has ended since it was asked
let switching = false
let alarm = null // the timer for the last answer's `wake_at`
let memo = {} // from each answer, for the next question
let offer = null // a copy that is not open yet, and where the chat stood when it was made
let queue = Promise.resolve()

export function register(on) {
  on('session.start', async ($, event, next) => {
    interactive = event.isInteractive && event.surface === 'terminal'
    if (interactive) {
      // Refused where a command file has the name. `command.run` is heard either way.
      const description = 'Bring back what was last quarantined in this chat'
      await $.command.register({ name: 'unprune', description }).catch(() => {})
      due = true // a resumed chat's cache may have expired
      wake($)
    }
    return next(event)
  })

  on('turn.complete', ($, event, next) => {
    if (interactive && event.agentId === undefined) due = moved = true
    wake($)
    return next(event)
  })

  on('session.load', async ($, event, next) => {
    const isOurs = switching
    const result = await next(event)
    due ||= interactive && !isOurs && !result.skip
    wake($)
    return result
  })

  on('session.state', ($, event, next) => {
    wake($)
    return next(event)
  })

  on('command.run', { command: 'unprune' }, async ($, event, next) => {
    if (!interactive) return next(event)
    const text = await inOrder(() => ask($, { unprune: event.args })).catch(
      error => `A.I.M. did not answer. ${error.message}`,
    )
    wake($)
    return { text, isTextDisplayOnly: true }
  })
}

function inOrder(task) {
  const result = queue.then(task)
  queue = result.catch(() => {})
  return result
}

// From a timer, so that nothing waits for it. Nor may a hook swap the chat that it holds.
function wake($) {
  if (!(due || offer)) return
  $.clock.after(0, () => {
    inOrder(() => settle($)).catch(error => $.ui.log(String(error), { to: 'debug' }))
  })
}

function setAlarm($, atMs) {
  const left = atMs - Date.now()
  if (left > 0) {
    alarm = $.clock.after(Math.min(left, LONGEST_TIMER_MS), () => setAlarm($, atMs))
  } else {
    due = true
    wake($)
  }
}

async function settle($) {
  while ((due || offer) && (await $.session.info()).state?.status === 'idle') {
    if (due) {
      const request = { is_idle: !moved }
      due = moved = false
      const notice = await ask($, request)
      if (notice) $.ui.log(notice)
    } else if (JSON.stringify(await position($)) !== JSON.stringify(offer.from)) {
      due = true
    } else {
      switching = true
      const { skip } = await $.session.load({ id: offer.session }).finally(() => (switching = false))
      if (skip) return
      $.ui.log(offer.opened)
      offer = null
    }
  }
}

async function position($) {
  const last = (await $.session.messages({ last: 2 })).findLast(each => each.text !== FILLER)
  return { transcript: (await $.session.info()).transcriptPath, last: last?.uuid ?? '' }
}

async function ask($, request) {
  const { command, env, repository } = launcher
  const from = await position($)
  if (request.is_idle && !from.last && !offer) return '' // a new chat
  const stdin = JSON.stringify({ ...request, ...from, repository, memo, missed: offer !== null })
  offer = null
  alarm?.cancel()
  const done = await $.process.run(command, { env, stdin, timeoutMs: 120_000 })
  if (done.exitCode) throw new Error(done.stderr)
  const answer = JSON.parse(done.stdout)
  memo = answer.memo
  if (answer.session) offer = { ...answer, from }
  if (answer.wake_at) setAlarm($, answer.wake_at * 1000)
  return answer.notice
}
