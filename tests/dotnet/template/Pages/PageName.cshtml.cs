using Microsoft.AspNetCore.Mvc.RazorPages;

namespace Site.Template;

public class PageNameModel(Site.Core.Guestbook guestbook) : PageModel
{
    public string? Answer { get; private set; }

    public void OnPost(string name) => Answer = guestbook.Sign(name);
}
