// The project's files, as opposed to what builds have made among them.
class Sources
{
    public const string Top = "/work/tree";
    public const string Packages = $"{Top}/.packages";
    const string Changes = "/work/recipe/changed";

    readonly HashSet<string> files = [.. List()];

    public static IEnumerable<string> List() => Directory
        .EnumerateFileSystemEntries(Top)
        .Where(entry => entry != Packages)
        .SelectMany(entry => File.Exists(entry) ? [entry] : Below(entry));

    public static string[] Below(string folder) =>
        Directory.Exists(folder) ? Directory.GetFiles(folder, "*", SearchOption.AllDirectories) : [];

    /// <summary>Learns which files the worker has written or removed since this process began.</summary>
    public string[] TakeChanges()
    {
        string[] changed = File.Exists(Changes) ? [.. File.ReadLines(Changes).Select(path => $"{Top}/{path}")] : [];
        files.UnionWith(changed);
        return changed;
    }

    public IEnumerable<string> Named(params string[] endings) => files.Where(file => endings.Any(file.EndsWith));

    public void RemoveMade(Func<string, bool> wanted)
    {
        foreach (var file in List().Where(file => !files.Contains(file) && wanted(file)).ToList()) File.Delete(file);
    }

    /// <summary>Makes files newer than all that was built from them.</summary>
    public static void Touch(IEnumerable<string> files)
    {
        foreach (var file in files)
        {
            try
            {
                File.SetLastWriteTimeUtc(file, DateTime.UtcNow);
            }
            catch (IOException)
            {
                // The job has removed it.
            }
        }
    }
}
