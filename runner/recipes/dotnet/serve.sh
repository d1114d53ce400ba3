# Runs the published host in its own folder, as a deployment would.
set -e
cd /work/output
read -r assembly <.assembly
exec dotnet "./$assembly"
