// Requests to the explorer's own server.

let stamp = "none";

/** Later answers must come from the model with this stamp. */
export function expect(model) {
  stamp = model?.stamp ?? "none";
}

async function post(path, body) {
  let reply;
  try {
    reply = await fetch(`api/${path}`, { method: "POST", headers: { "X-Farmetric": stamp }, body });
  } catch {
    throw new Error("The explorer does not answer. Check that it still runs in its terminal.");
  }
  if (reply.ok) return reply;
  if (reply.status === 403) throw new Error("Open the address that the explorer printed last.");
  const problem = await reply.json().catch(() => ({}));
  throw new Error(
    problem.detail ?? "This is a fault in farmetric. Its terminal shows the details.",
  );
}

export const ask = async (path, body = {}) => (await post(path, JSON.stringify(body))).json();

export async function upload(file, isNewRows = false) {
  if (file.size > 2e9) throw new Error(`${file.name} is over the limit of 2 GB.`);
  return (
    await post(`upload?${new URLSearchParams({ name: file.name, new_rows: isNewRows })}`, file)
  ).json();
}

export async function download(path, body, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await post(path, JSON.stringify(body))).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
