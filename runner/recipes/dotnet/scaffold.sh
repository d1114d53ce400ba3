# Makes a module from a template, unless it is there already, and enters it in the host and the solution.
set -e
cd "${MODULES_HOST%/*}"
# Some templates restore what they have made. With no source, that does not wait for a network.
export RestoreSources=/work/recipe NuGetAudit=false
if [ -n "$TEMPLATE" ]; then
  dotnet new "$TEMPLATE" --name "$MODULE" --output "${MODULE_PROJECT%/*}" --no-update-check "$@" || {
    status=$?
    [ $status != 103 ] || echo "error: the worker has no template $TEMPLATE; the operator installs it with \`dotnet new install\`"
    # The template's files are there, and only that restore has failed.
    [ $status = 105 ] || exit $status
  }
fi
dotnet add "$MODULES_HOST" reference "$MODULE_PROJECT"
dotnet sln "$MODULES_SOLUTION" add "$MODULE_PROJECT"
