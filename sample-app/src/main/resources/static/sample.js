// The sample's part of the starter's page, whose helpers it uses.
const post = (name) => fetch(`/demo/${name}`, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: '{}' });
const controls = [...document.querySelectorAll('#controls button')];

async function chat() {
  const start = Date.now();
  let answer = '';
  let rest = '';
  say('turn', 'Asking…');
  for await (const piece of (await post('chat')).body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + piece).split('\n');
    rest = lines.pop();
    for (const { kind, text } of lines.map((each) => JSON.parse(each))) {
      answer += kind === 'text' ? text : '';
      say('turn', kind === 'text' ? `“${answer}”, after ${((Date.now() - start) / 1000).toFixed(1)} s with retrieval.` : text);
    }
  }
}

async function press({ id }) {
  if (id === 'chat') return chat();
  return say('turn', (await post(id)).ok ? '' : 'Enough is running already.');
}

function showSample({ comparison, ready, faultsPossible, faults, jobs }) {
  const results = comparison.map((each) => [`${each.calls} calls ${each.title}`, count(each.lost), count(each.refused), `${each.seconds.toFixed(1)} s`]);
  patch(byId('comparison'), [table(['At start-up', 'Lost', '429s', 'Time'], results), !ready && element('p', {}, 'The comparison is running; the buttons work when it has ended.')]);
  for (const control of controls) {
    const { fault } = control.dataset;
    control.disabled = !ready || (fault && !faultsPossible);
    if (fault) control.textContent = faults[control.id] ? `${fault}: ${faults[control.id]} s left` : `${fault} for 15 s`;
  }
  const rows = jobs.map((job) => [job.name, job.succeeded + job.lost < job.calls ? element('progress', { max: job.calls, value: job.succeeded + job.lost }) : 'ended',
    `${count(job.succeeded)} of ${count(job.calls)}`, count(job.lost), span(job.seconds)]);
  patch(byId('jobs'), [rows.length > 0 && table(['Job', 'Progress', 'Succeeded', 'Lost', 'Time'], rows)]);
}

async function refreshSample() {
  const status = await fetch('/demo/status', { signal: AbortSignal.timeout(PATIENCE_MS) }).then((response) => response.json()).catch(() => null);
  setTimeout(refreshSample, 500);
  byId('jobs').classList.toggle('old', !status);
  if (status) showSample(status);
}

controls.forEach((control) => control.addEventListener('click', () => press(control).catch(() => say('turn', 'The sample does not answer.'))));
refreshSample();
