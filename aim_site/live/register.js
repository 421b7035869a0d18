// Tells `aim live` where the chat stands, and opens the copy that it names. It decides nothing.
import { launcher } from './launcher.js'

let interactive = false
let due = false // a turn has ended since `aim live` was asked
let working = false
let offer = null // a copy that is not open yet, and where the chat stood when it was made

export function register(on) {
  on('session.start', async ($, event, next) => {
    interactive = event.isInteractive && event.surface === 'terminal'
    if (interactive) {
      await $.env.set('AIM_LIVE', '1')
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
    const answer = await ask($, { unprune: event.args })
    wake($)
    return { text: answer.notice, isTextDisplayOnly: true }
  })
}

// From a timer, so that nothing waits for it. Nor may a hook swap the chat that it holds.
function wake($) {
  if (due || offer) $.clock.after(0, () => settle($))
}

async function settle($) {
  if (working) return
  working = true
  try {
    while ((due || offer) && (await $.session.info()).state?.status === 'idle') {
      if (due) {
        due = false
        const answer = await ask($, {})
        if (answer.notice && !answer.session) $.ui.log(answer.notice)
      } else if (!(await open($))) {
        break
      }
    }
  } catch (error) {
    $.ui.log(String(error), { to: 'debug' })
  } finally {
    working = false
  }
}

async function open($) {
  const { session, notice, from } = offer
  const { transcript, last } = await position($)
  if (transcript !== from.transcript || last !== from.last) return false
  if ((await $.session.load({ id: session })).skip) return false
  offer = null
  $.ui.log(notice)
  return true
}

async function position($) {
  const [last] = await $.session.messages({ last: 1 })
  return { transcript: (await $.session.info()).transcriptPath, last: last?.uuid ?? '' }
}

async function ask($, request) {
  const { command, env, repository } = launcher
  const from = await position($)
  const stdin = JSON.stringify({ ...request, ...from, repository })
  const done = await $.process.run(command, { env, stdin, timeoutMs: 120_000 })
  if (done.exitCode) throw new Error(done.stderr)
  const answer = JSON.parse(done.stdout)
  offer = answer.session ? { ...answer, from } : null
  return answer
}
