// Tells `aim live` where the chat stands, and opens the copy that it names.
import { launcher } from './launcher.js'

let interactive = false
let due = false // the chat has moved since `aim live` was asked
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
    }
    return next(event)
  })

  on('turn.complete', ($, event, next) => {
    due ||= interactive && event.agentId === undefined
    wake($)
    return next(event)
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

async function settle($) {
  while ((due || offer) && (await $.session.info()).state?.status === 'idle') {
    if (due) {
      due = false
      const notice = await ask($, {})
      if (notice) $.ui.log(notice)
    } else if (JSON.stringify(await position($)) !== JSON.stringify(offer.from)) {
      due = true
    } else {
      if ((await $.session.load({ id: offer.session })).skip) return
      $.ui.log(offer.opened)
      offer = null
    }
  }
}

async function position($) {
  const [last] = await $.session.messages({ last: 1 })
  return { transcript: (await $.session.info()).transcriptPath, last: last?.uuid ?? '' }
}

async function ask($, request) {
  const { command, env, repository } = launcher
  const from = await position($)
  const stdin = JSON.stringify({ ...request, ...from, repository, memo, missed: offer !== null })
  offer = null
  const done = await $.process.run(command, { env, stdin, timeoutMs: 120_000 })
  if (done.exitCode) throw new Error(done.stderr)
  const answer = JSON.parse(done.stdout)
  memo = answer.memo
  if (answer.session) offer = { ...answer, from }
  return answer.notice
}
