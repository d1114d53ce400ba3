var builder = WebApplication.CreateBuilder(args);
builder.Services.AddRazorPages();
builder.Services.AddSingleton(new Site.Core.Guestbook(Path.Combine(builder.Environment.ContentRootPath, "App_Data")));

var app = builder.Build();
app.UsePathBase(app.Configuration["SITE_PATH_BASE"]);
app.UseStaticFiles();
app.UseRouting();
app.MapRazorPages();
app.Run();
