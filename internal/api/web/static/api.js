// Calls to the public API, under the token that a link from muster open was traded for.

export const signedIn = () => Boolean(localStorage.token);

export function signOut() {
  delete localStorage.token;
  location.reload();
}

async function answer(response) {
  if (response.ok) return response;
  const {error} = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.message ?? response.statusText), {hint: error?.hint, status: response.status, problems: error?.details.problems});
}

export async function signIn(code) {
  localStorage.token = (await (await answer(await fetch('/signin', {method: 'POST', body: code}))).json()).token;
}

async function send(path, options) {
  return answer(await fetch(`/api/v1${path}`, {...options, headers: {Authorization: `Bearer ${localStorage.token}`}}));
}

export const get = async (path, signal) => (await send(path, {signal})).json();
export const post = async (path, body, method = 'POST') => (await send(path, {method, body: body && JSON.stringify(body)})).json();
export const query = fields => new URLSearchParams(Object.entries(fields).filter(([, value]) => value));

// stream visits each batch of lines of an answer, and returns at its end.
export async function stream(path, signal, visit) {
  const reader = (await send(path, {signal})).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const {value, done} = await reader.read();
    if (done) return;
    const lines = (rest + value).split('\n');
    rest = lines.pop();
    if (lines.length) visit(lines.map(line => JSON.parse(line)));
  }
}

// follow keeps a stream open until a signal ends it. A browser has few connections, so a tab that is hidden lets go of its own, and looks in now and then.
export async function follow(path, signal, visit, failed) {
  for (let refused = false; !signal.aborted && !refused;) {
    const attempt = new AbortController(), end = () => attempt.abort(), hide = () => document.hidden && end();
    let silence = setTimeout(end, 15000);
    signal.addEventListener('abort', end);
    document.addEventListener('visibilitychange', hide);
    await stream(path(), attempt.signal, lines => {
      clearTimeout(silence);
      silence = setTimeout(end, 15000);
      visit(lines);
      hide();
    }).catch(error => {
      refused = error.status === 401; // only signing in again mends that
      if (!attempt.signal.aborted) failed(error);
    });
    clearTimeout(silence);
    signal.removeEventListener('abort', end);
    document.removeEventListener('visibilitychange', hide);
    const rest = new AbortController();
    await new Promise(resume => {
      document.addEventListener('visibilitychange', resume, {signal: rest.signal});
      setTimeout(resume, document.hidden ? 15000 : 1000);
    });
    rest.abort();
  }
}
