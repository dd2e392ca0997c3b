#!/usr/bin/env bash
# Runs a challenge on synthetic data, with the commands of an organiser and its teams.
# usage: demo.sh BINARY_DIRECTORY
set -euo pipefail
PATH=$(readlink -f "$1"):$PATH
example_directory=$(dirname "$(readlink -f "$0")")/challenge
work_directory=$(mktemp -d)
server_pid=
clean_up() {
  if [[ -n $server_pid ]]; then
    kill "$server_pid" 2>/dev/null || true
    wait "$server_pid" || true
  fi
  rm -rf "$work_directory"
}
trap clean_up EXIT
cd "$work_directory"

# Prints the command's diagnostics only if it fails.
run_quietly() {
  "$@" 2>command.log || { cat command.log >&2 && exit 1; }
}

echo "Generating synthetic two-endoscope scenes in iMED's layout"
endoeval-server demo-data validation
endoeval-server demo-data test --seed 1
cp "$example_directory"/* .
export ENDOEVAL_DATA=$work_directory/data ENDOEVAL_DATABASE=
run_quietly endoeval-server apply challenge.toml

# Two benchmarks outside the challenge.
run_quietly endoeval-server import --name robustness --protocol imed-robustness validation/imed \
  --title "Robustness (synthetic)" --corruptions smoke,dark,motion_blur \
  --description "Depth under smoke, low light and motion blur."
run_quietly endoeval-server import --name matching --protocol imed-matching validation/imed \
  --title "Feature matching (synthetic)" --feedback sequences

# Port 0 selects a free port. The server prints the resulting addresses.
mkfifo addresses
endoeval-server serve --grpc 127.0.0.1:0 --http 127.0.0.1:0 >addresses 2>server.log &
server_pid=$!
{ read -r _ ENDOEVAL_SERVER && read -r _ http_url; } <addresses || { cat server.log >&2 && exit 1; }
export ENDOEVAL_SERVER ENDOEVAL_TOKEN

# register_team NAME: posts the registration form, and prints the token that the response shows.
register_team() {
  curl --fail --silent --show-error --noproxy '*' "$http_url/c/demo/register" \
    --data-urlencode "team=$1" --data-urlencode "affiliation=Synthetic Institute" \
    --data-urlencode email=team@example.org --data accept_terms=on | grep -o 'endoeval_[0-9a-f]*'
}

# submit_to_task TASK METHOD: submits to both phases.
submit_to_task() {
  for phase in validation test; do
    run_quietly endoeval submit "demo-$1-$phase" "$phase/methods/$2/$1" --method "$2 (synthetic)" >/dev/null
  done
}

echo "Submitting a baseline"
ENDOEVAL_TOKEN=$(run_quietly endoeval-server token --team Organisers --baseline)
for task in views depth pose; do submit_to_task $task blurry; done

# Each team has a method for views, depth and pose; "-" skips the task.
for entry in "Aster sharp sharp steady" "Birch steady quick sharp" "Cedar quick steady -"; do
  read -r team views depth pose <<<"$entry"
  echo "Team $team registers, is approved, and submits"
  ENDOEVAL_TOKEN=$(register_team "Team $team")
  endoeval-server approve --team "Team $team" >/dev/null
  submit_to_task views "$views"
  submit_to_task depth "$depth"
  [[ $pose == - ]] || submit_to_task pose "$pose"
done
team_token=$ENDOEVAL_TOKEN

echo "Invited teams submit to the other benchmarks"
for method in blurry quick steady sharp; do
  ENDOEVAL_TOKEN=$(run_quietly endoeval-server token --team "Team ${method^}")
  for benchmark in robustness matching; do
    run_quietly endoeval submit $benchmark "validation/methods/$method/$benchmark" \
      --method "$method (synthetic)" >/dev/null
  done
done

for benchmark in robustness matching demo-views-test; do
  echo
  endoeval leaderboard $benchmark
done
echo
endoeval-server reveal --challenge demo --close-now
for task in views depth pose; do
  echo
  endoeval leaderboard "demo-$task-test"
done
echo
endoeval challenge demo

if [[ -t 1 ]]; then
  echo
  echo "The challenge is at $http_url/c/demo until you press Ctrl-C."
  echo "To sign in as Team $team, use the token $team_token"
  trap 'exit 0' INT
  wait "$server_pid"
fi
