void plugin_calls(void (*function)(void));

void plugin_calls(void (*function)(void))
{
    function();
}
