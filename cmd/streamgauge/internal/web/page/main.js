import { get, poll } from "./api.js";
import { showRejects } from "./rejects.js";
import { showStatus, showUnreachable } from "./status.js";
import { refreshStreams } from "./streams.js";

poll(2000, () => Promise.all([get("api/status").then(showStatus), get("api/rejects").then(showRejects)]).catch(showUnreachable));
poll(5000, refreshStreams);
