# One attempt in the soak of `drover run`. The seed picks its fate, and it appends each sign of life to a file
# that Drover knows nothing of.
say() { echo "$DROVER_JOB $DROVER_TASK_INDEX $DROVER_ATTEMPT $SOAK_SESSION $$ $1" >>"$SOAK_WITNESS"; }
say "input=${1:-}"
trap 'say terminated; exit 143' TERM

draw=$(((SOAK_SALT + DROVER_TASK_INDEX * 7919 + DROVER_ATTEMPT * 104729) % 1000003))
case $((draw * draw % 1000003 * draw % 1000003 % 200)) in
  0) sleep 1000 & wait ;;
  1) trap '' TERM; while :; do say deaf; sleep 0.1; done ;;
  2) setsid sleep 1000 & ;;
  3 | 4) say exit=137; kill -KILL $$ ;;
  5 | 6) say exit=142; kill -ALRM $$ ;;
  [123]?) say exit=3; echo "a planned failure" >&2; exit 3 ;;
  [45]?) sleep 0.03 ;;
esac
echo "$DROVER_JOB $DROVER_TASK_INDEX"
say exit=0
