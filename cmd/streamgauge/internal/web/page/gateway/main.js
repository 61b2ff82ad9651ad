import { followRejects } from "./rejects.js";
import { bindSearch, get, poll, state } from "./shared/api.js";
import { showUnreachable } from "./shared/verdict.js";
import { $ } from "./shared/view.js";
import { showStatus } from "./status.js";
import { followStream } from "./stream.js";
import { followStreams } from "./streams.js";

poll($("#health"), 2000, () => get("api/status").then(showStatus, (error) => showUnreachable("gateway", error)));
if (state.deviceNum) {
  followStream();
} else {
  const refreshes = [followStreams(), followRejects()];
  bindSearch($("#search"), () => refreshes.forEach((refresh) => refresh()));
}
