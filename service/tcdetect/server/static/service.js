/** Requests to the service. URLs are relative, so that the page works under a proxy's prefix. */

export class Problem extends Error {
  constructor(detail, status = 0, options = []) {
    super(detail);
    this.status = status;
    this.options = options;
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

const PROGRESS_MILLISECONDS = 700;
const UNREACHABLE = "The service did not answer. Check your connection, and that the service is running.";
const CUT_OFF =
  "The connection closed early. The file may be over an upload limit, or the service may have stopped.";

export async function fetchSample(signal) {
  const name = "synthetic-sample.nc";
  return new File([await request(`static/${name}`, { signal })], name);
}

export const fetchJson = async (url, settings) => parse(await request(url, settings));

/** `onSent` gets the share of the file that has been sent, and `onScored` the frames done and in all. */
export async function detect(file, options, { key, signal, onSent, onScored }) {
  // Learn of a missing key before a long upload, not after it.
  await request("v1/model", { key, signal });
  const query = new URLSearchParams({ format: "json", layers: "true", page: "true", ...options });
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let timer = setTimeout(askProgress, PROGRESS_MILLISECONDS);

  async function askProgress() {
    // The answer itself tells of any failure.
    const progress = await fetchJson(`v1/progress/${id}`, { key, signal }).catch(() => null);
    if (!timer) return;
    if (progress?.steps) onScored(progress.scored, progress.steps);
    timer = setTimeout(askProgress, PROGRESS_MILLISECONDS);
  }

  try {
    return await parse(await request(`v1/detect?${query}`, { key, signal, file, id, onSent }));
  } finally {
    timer = clearTimeout(timer);
  }
}

// XMLHttpRequest, because fetch does not report an upload's progress.
function request(url, { key, signal, file, id, onSent, timeout = 0 }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const call = new XMLHttpRequest();
    call.open(file ? "POST" : "GET", url);
    Object.assign(call, { responseType: "blob", timeout });
    if (key) call.setRequestHeader("Authorization", `Bearer ${key}`);
    if (file) {
      call.setRequestHeader("X-Request-ID", id);
      call.upload.onprogress = ({ loaded, total }) => onSent(loaded / total);
      call.upload.onload = () => onSent(1);
    }
    call.onload = async () => (call.status === 200 ? resolve(call.response) : reject(await refusal(call)));
    call.onerror = call.ontimeout = () => reject(new Problem(file ? CUT_OFF : UNREACHABLE));
    call.onabort = () => reject(signal.reason);
    const abort = () => call.abort();
    signal?.addEventListener("abort", abort);
    call.onloadend = () => signal?.removeEventListener("abort", abort);
    call.send(file && formOf(file));
  });
}

/** Unlike a bare body, a form carries the file's name. */
function formOf(file) {
  const form = new FormData();
  form.append("file", file);
  return form;
}

async function parse(body) {
  try {
    return JSON.parse(await body.text());
  } catch {
    throw new Problem(
      "The answer was not the service's JSON. A proxy may want you to sign in: reload the page.",
    );
  }
}

async function refusal(call) {
  // A proxy's own errors are not problem details.
  const problem = await parse(call.response).catch(() => null);
  const detail =
    typeof problem?.detail === "string"
      ? problem.detail
      : `The service answered ${call.status} ${call.statusText}`;
  const seconds = Number(call.getResponseHeader("Retry-After"));
  const wait = seconds ? `\nWait ${seconds} s before trying again.` : "";
  return new Problem(detail + wait, call.status, problem?.options);
}
