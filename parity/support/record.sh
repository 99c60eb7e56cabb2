#!/usr/bin/env bash
# Stands in for the Codex binary, and keeps a copy of what a client sends to the app-server.
if [[ " $* " == *" app-server "* ]]; then
  exec "$PARITY_CODEX" "$@" < <(tee -a "$PARITY_LOG" 2>/dev/null)
fi
exec "$PARITY_CODEX" "$@"
