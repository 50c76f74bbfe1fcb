// The index holds words without punctuation, so a query such as opgen.grad or @op must lose its own.
addEventListener("DOMContentLoaded", () => {
  const send = searchWorker.postMessage.bind(searchWorker);
  searchWorker.postMessage = (message) => send({ ...message, query: message.query?.replace(/\W+/g, " ") });
});
