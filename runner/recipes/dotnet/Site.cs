// What a published site needs before it can be a preview.
using System.Text.RegularExpressions;

static class Site
{
    public static void Complete(string host, string assembly, string output)
    {
        File.WriteAllText($"{output}/.assembly", $"{assembly}\n");
        // An artifact holds only files, and the host expects the folder.
        Directory.CreateDirectory($"{output}/App_Data");
        File.WriteAllText($"{output}/App_Data/.keep", "");
        foreach (var file in Sources.Below($"{host}/App_Data"))
        {
            var copy = Path.Join(output, Path.GetRelativePath(host, file));
            Directory.CreateDirectory(Path.GetDirectoryName(copy));
            File.Copy(file, copy, true);
        }
        // These dates say when a sandbox was filled, and would make two builds of one tree differ.
        var dated = new Regex("""(?<="Last-Modified",\s*"Value":\s*")[^"]*""");
        foreach (var file in Directory.GetFiles(output, "*.staticwebassets.endpoints.json"))
        {
            File.WriteAllText(file, dated.Replace(File.ReadAllText(file), "Sat, 01 Jan 2000 00:00:00 GMT"));
        }
    }
}
