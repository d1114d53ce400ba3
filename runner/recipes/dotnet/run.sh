# Runs one step of the publisher. An install builds it first.
set -e
project=${MODULES_HOST:-$MODULES_SOLUTION}
publisher=$NUGET_PACKAGES/.publisher
# The nearest global.json chooses the SDK.
cd "${project%/*}"
if [ "$1" = install ]; then
  dotnet build /work/recipe/publisher.csproj --configuration Release --output "$publisher" --source /work/recipe \
    --verbosity quiet -consoleLoggerParameters:NoSummary >/tmp/publisher.log || {
    while IFS= read -r line; do echo "$line"; done </tmp/publisher.log
    exit 1
  }
fi
# A short-lived process gains nothing from these, and a young generation of 64 MiB spares it most collections.
export DOTNET_gcConcurrent=0 DOTNET_TieredPGO=0 DOTNET_GCgen0size=4000000
exec dotnet "$publisher/publisher.dll" "$1" "$project"
