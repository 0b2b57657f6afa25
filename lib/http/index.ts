export { createDispatcher } from "./dispatcher";
export { isLoopback, parseEndpoint } from "./endpoint";
export { explainFailure, isTransient, type Service } from "./explain";
export { type HttpReply, type HttpRequest, RequestFailure, send } from "./send";
export { resolveTls, type TlsSettings, type TlsVariables } from "./tls";
