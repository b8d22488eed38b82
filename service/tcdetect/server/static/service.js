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

const UNREACHABLE = "The service did not answer. Check your connection, and that the service is running.";
const CUT_OFF =
  "The connection closed early. The file may be over an upload limit, or the service may have stopped.";

export async function fetchSample(signal) {
  const name = "synthetic-sample.nc";
  return new File([await request(`static/${name}`, { signal })], name);
}

export const fetchJson = async (url) => parse(await request(url, {}));

/** `onProgress` gets the share of the file that has been sent. */
export async function detect(file, options, { key, signal, onProgress }) {
  // Learn of a missing key before a long upload, not after it.
  await request("v1/model", { key, signal });
  const query = new URLSearchParams({ format: "json", layers: "true", page: "true", ...options });
  return parse(await request(`v1/detect?${query}`, { key, signal, file, onProgress }));
}

// XMLHttpRequest, because fetch does not report an upload's progress.
function request(url, { key, signal, file, onProgress }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const call = new XMLHttpRequest();
    call.open(file ? "POST" : "GET", url);
    call.responseType = "blob";
    if (key) call.setRequestHeader("Authorization", `Bearer ${key}`);
    if (file) {
      call.setRequestHeader("Content-Type", "application/octet-stream");
      call.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
      call.upload.onload = () => onProgress(1);
    }
    call.onload = async () => (call.status === 200 ? resolve(call.response) : reject(await refusal(call)));
    call.onerror = () => reject(new Problem(file ? CUT_OFF : UNREACHABLE));
    call.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => call.abort());
    call.send(file);
  });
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
