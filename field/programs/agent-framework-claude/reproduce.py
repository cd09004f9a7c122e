from field.kit import Say, on_cli, on_stub

ENDS_WITHOUT_A_RESULT = r"""
[ "$1" = -v ] && exit
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"request_id": *"\([^"]*\)".*/\1/p')
  [ "$id" ] || break
  echo '{"type":"control_response","response":{"subtype":"success","request_id":"'$id'","response":{}}}'
done
event='{"type":"content_block_delta","delta":{"type":"text_delta","text":"HALF"}}'
echo '{"type":"stream_event","uuid":"1","session_id":"1","event":'$event'}'
"""


def interim_result():
    command = Say(call=("Bash", {"command": "sleep 2", "run_in_background": True}))
    assert on_cli("claude", [command, "NOTE", "ANSWER"]).answer == "NOTE"


def slash_command():
    outcome = on_cli("claude", ["ANSWER"], task="/clear the cache between tests")
    assert outcome.answer == "" and not outcome.received


def no_result_succeeds():
    from_path = ('{"cwd"', '{"cli_path": "claude", "cwd"')
    assert on_stub("claude", ENDS_WITHOUT_A_RESULT, edit=from_path).answer == "HALF"
