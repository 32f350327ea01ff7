// The sample's part of the starter's page, whose helpers it uses.
const QUESTIONS = ['What does the manual say about setup?', 'How do I reset the device?', 'Which page covers the warranty?'];
const QUESTIONS_SHOWN = 5;
const FAULTS = { overload: 'The provider is overloaded', halve: 'The limits are halved', billing: 'The account has no credit' };

const post = (name, body = {}) => fetch(`/demo/${name}`, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) });
const controls = [...document.querySelectorAll('#controls button')];
const turns = [];

function turnLine({ question, askedAt, endedAt, answer, failure, waitsFor, expectedAt }) {
  const took = `${(((endedAt ?? Date.now()) - askedAt) / 1000).toFixed(endedAt ? 1 : 0)} s`;
  const left = expectedAt > Date.now() ? `, about ${Math.ceil((expectedAt - Date.now()) / 1000)} s more` : '';
  const state = failure ?? (answer ? `“${answer}”` : waitsFor ? `Waiting for ${waitsFor}${left}.` : 'Asking…');
  return element('p', {}, element('b', {}, question), ` ${state} (${took})`);
}

const showTurns = () => calmly(() => patch(byId('questions'), turns.slice(-QUESTIONS_SHOWN).map(turnLine)));

async function follow(turn) {
  let rest = '';
  for await (const piece of (await post('chat', { question: turn.question })).body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + piece).split('\n');
    rest = lines.pop();
    for (const { kind, text, seconds } of lines.map((each) => JSON.parse(each))) {
      if (kind === 'text') turn.answer += text;
      if (kind === 'failure') turn.failure = text;
      if (kind === 'wait') Object.assign(turn, { waitsFor: text, expectedAt: Date.now() + 1000 * (seconds ?? 0) });
    }
    showTurns();
  }
}

async function ask() {
  const turn = { question: QUESTIONS[turns.length % QUESTIONS.length], askedAt: Date.now(), answer: '' };
  turns.push(turn);
  await follow(turn).catch(() => { turn.failure = 'The sample stopped answering.'; });
  turn.endedAt = Date.now();
}

async function press({ id }) {
  if (id === 'chat') return ask();
  const response = await post(id).catch(() => null);
  if (!response?.ok) return tell(response ? 'Enough is running already.' : 'The sample does not answer.');
  return id in FAULTS || tell('The job has started. Its progress is under “Batches”.');
}

function showComparison([without, ...others], ready) {
  const results = [without, ...others].filter(Boolean).map((each) => [`${each.calls} calls ${each.title}`, count(each.lost), count(each.refused), `${each.seconds.toFixed(1)} s`]);
  const gaveUpEarly = ready && without.lost > others[0].lost && without.seconds < others[0].seconds;
  patch(byId('comparison'), [table(['At start-up', 'Lost', '429s', 'Time'], results),
    !ready && element('p', {}, 'The comparison is running; the buttons work when it has ended.'),
    gaveUpEarly && element('p', { className: 'quiet' }, `The first run ended sooner only because ${count(without.lost)} of its calls were never answered.`)]);
}

function showSample({ comparison, ready, faultsPossible, faults, busy }) {
  showComparison(comparison, ready);
  controls.forEach((control) => { control.disabled = !ready || (control.id in FAULTS && !faultsPossible); });
  patch(byId('faults'), Object.entries(faults).map(([fault, seconds]) => element('p', {},
    `${FAULTS[fault]} for ${seconds} s more.${busy ? '' : ' No job is running, so start one or ask a question to see what that does.'}`)));
}

async function refreshSample() {
  const status = await fetch('/demo/status', { signal: AbortSignal.timeout(PATIENCE_MS) }).then((response) => response.json()).catch(() => null);
  setTimeout(refreshSample, 500);
  if (status) calmly(() => showSample(status));
  showTurns();
}

controls.forEach((control) => control.addEventListener('click', () => press(control)));
refreshSample();
